//! JSON replies, as a later msb might change them.

use msb_classify::reply::{self, Action, Destination, Status};
use serde_json::{Value, json};

use crate::captures::stdout_of;

fn edited(case: &str, edit: impl FnOnce(&mut Value)) -> String {
    let mut value = serde_json::from_str(&stdout_of(case)).unwrap();
    edit(&mut value);
    value.to_string()
}

/// Adds a key to every object, and retypes keys that are not used.
fn drift(value: &mut Value) {
    let unused =
        ["created_at", "image", "storage", "size_bytes", "layers", "max_cpus", "tls", "dns"];
    match value {
        Value::Array(items) => items.iter_mut().for_each(drift),
        Value::Object(object) => {
            // The keys of `labels` are data.
            object.iter_mut().filter(|(key, _)| *key != "labels").for_each(|(_, item)| drift(item));
            for key in unused.into_iter().chain(["added_later"]) {
                object.insert(key.into(), json!([{ "now": 1.5 }]));
            }
        }
        _ => {}
    }
}

#[test]
fn new_and_retyped_keys_are_ignored() {
    macro_rules! check {
        ($parse:path, $case:literal) => {
            let later = format!("\u{feff}{}\r\n", edited($case, drift));
            assert_eq!($parse(&later).unwrap(), $parse(&stdout_of($case)).unwrap());
        };
    }
    check!(reply::sandboxes, "ls-json");
    check!(reply::status, "status-with-port");
    check!(reply::inspect, "inspect-with-mount-and-policy");
    check!(reply::inspect, "inspect-rule-alone");
    check!(reply::image, "image-inspect-json");
    check!(reply::snapshots, "snapshot-ls-json");
    check!(reply::head, "snapshot-head-json");
}

#[test]
fn a_groups_head_is_among_the_snapshots() {
    let head = reply::head(&stdout_of("snapshot-head-json")).unwrap();
    let listed = reply::snapshots(&stdout_of("snapshot-ls-json")).unwrap();
    let found = listed.iter().find(|snapshot| snapshot.id == head.head).unwrap();
    assert_eq!((found.group.as_ref(), &*found.scope), (Some(&head.group), "disk"));
}

#[test]
fn a_new_status_is_unknown() {
    let stdout = edited("status-json", |reply| reply["status"] = json!("Hibernating"));
    assert_eq!(reply::status(&stdout).unwrap().status, Status::Unknown);
}

#[test]
fn destinations_are_typed_and_a_new_action_is_no_denial() {
    for (destination, expected) in [
        (json!("any"), Destination::Any),
        (json!({ "cidr": "203.0.113.2/32" }), Destination::Cidr("203.0.113.2/32".into())),
        (json!({ "domain_suffix": "a.test" }), Destination::DomainSuffix("a.test".into())),
        (json!({ "asn": 1 }), Destination::Unknown(r#"{"asn":1}"#.into())),
    ] {
        let stdout = edited("inspect-rule-with-no-net", |reply| {
            let rule = &mut reply["config"]["network"]["policy"]["rules"][0];
            rule["destination"] = destination;
            rule["action"] = json!("audit");
        });
        let rule = reply::inspect(&stdout).unwrap().config.network.policy.unwrap().rules.remove(0);
        assert_eq!((rule.destination, rule.action), (expected, Action::Unknown));
    }
}

#[test]
fn the_running_configuration_is_the_effective_one() {
    let stdout = edited("inspect-restored", |it| it["config"]["resources"]["cpus"] = json!(8));
    assert_eq!(reply::inspect(&stdout).unwrap().effective().resources.cpus, 1);
}

#[test]
fn a_reply_without_what_is_needed_names_the_command_and_the_key() {
    let stdout = edited("inspect-rule-with-no-net", |reply| {
        reply["config"]["network"]["policy"].as_object_mut().unwrap().remove("rules");
    });
    let error = reply::inspect(&stdout).unwrap_err().to_string();
    assert!(error.contains("`msb inspect`") && error.contains("missing field `rules`"), "{error}");
    assert!(reply::sandboxes("").is_err());
}

#[test]
fn a_reply_past_the_limit_is_refused() {
    let error = reply::sandboxes(&format!("[]{}", " ".repeat(16 << 20))).unwrap_err();
    assert!(error.to_string().contains("over the limit of 16 MiB"), "{error}");
}

/// Recorded from msb 0.7.11, with kinds of mount and destination that the captures lack.
#[test]
fn rules_mounts_and_ports_of_other_kinds() {
    let config = reply::inspect(include_str!("inspect-many-rules.json")).unwrap().config;
    insta::assert_debug_snapshot!((config.network, config.mounts, config.labels));
}
