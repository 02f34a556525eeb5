//! `inspect` shows every setting of a spec, and always has the same keys.

use std::time::Duration;

use proptest::prelude::*;
use sandbox_spec::{EgressRequirement, OnBoot, PullPolicy, Ready, Spec};
use sandbox_types::results::{About, Child, Forked, SpecDetails};
use serde_json::{Value, json};

/// One for each setting, apart from those that the rest of `SandboxDetails` shows.
const OPTIONS: [fn(Spec) -> Spec; 31] = [
    |spec| spec.pull(PullPolicy::Never),
    |spec| spec.entrypoint(["init"]),
    |spec| spec.env("A", "b"),
    |spec| spec.workdir("/work"),
    |spec| spec.user("1"),
    Spec::init,
    Spec::open_stdin,
    Spec::terminal,
    |spec| spec.hostname("box"),
    |spec| spec.cpus("0.5"),
    |spec| spec.memory("1G"),
    |spec| spec.max_processes(9),
    |spec| spec.shm_size("8M"),
    |spec| spec.max_lifetime(Duration::from_secs(9)),
    |spec| spec.root_disk("1G"),
    Spec::read_only,
    |spec| spec.drop_capability("KILL"),
    |spec| spec.add_capability("NET_RAW"),
    |spec| spec.mount("/a", "/a"),
    |spec| spec.volume("data", "/data"),
    |spec| spec.tmpfs("/run"),
    |spec| spec.copy("/b", "/b"),
    |spec| spec.allow("example.com:443"),
    |spec| spec.host_port(8080),
    |spec| spec.network("shop").alias("db"),
    |spec| spec.extra_host("db:192.0.2.1"),
    |spec| spec.require_filtered(EgressRequirement::default()),
    Spec::ssh_agent,
    |spec| spec.secret("TOKEN@example.com"),
    |spec| spec.on_boot(OnBoot::shell("true")),
    |spec| spec.ready(Ready::port(80)).ready_timeout(Duration::from_secs(1)),
];

fn shown(chosen: [bool; 31]) -> Value {
    let options = OPTIONS.iter().zip(chosen).filter(|(_, is_chosen)| *is_chosen);
    let spec = options.fold(Spec::new("alpine"), |spec, (option, _)| option(spec));
    json!(SpecDetails::from(spec.build().unwrap()))
}

proptest! {
    #[test]
    fn each_setting_changes_a_value_and_no_key(chosen: [bool; 31]) {
        let keys = |value: &Value| Vec::from_iter(value.as_object().unwrap().keys().cloned());
        let before = shown(chosen);
        for index in 0..OPTIONS.len() {
            let mut flipped = chosen;
            flipped[index] ^= true;
            let after = shown(flipped);
            prop_assert_ne!(&before, &after, "option {}", index);
            prop_assert_eq!(keys(&before), keys(&after));
        }
    }
}

#[test]
fn a_health_command_is_shown_as_an_exec_with_its_timeout() {
    let check = Ready::health_check_with(Some(vec!["up".into()]), Some(Duration::from_millis(500)));
    let config = Spec::new("alpine").ready(Ready::exec(["up"])).ready(check).build().unwrap();
    let expected = json!([
        { "kind": "exec", "command": ["up"] },
        { "kind": "exec", "command": ["up"], "timeout_seconds": 0.5 },
    ]);
    assert_eq!(json!(SpecDetails::from(config))["ready"], expected);
}

#[test]
fn a_child_that_failed_has_only_its_name_backend_and_error() {
    let child = About { name: "try".parse().unwrap(), backend: "msb".into(), result: () };
    let failed = Forked { child: Child::Failed(child), error: Some("no room".into()) };
    assert_eq!(json!(failed), json!({ "name": "try", "backend": "msb", "error": "no room" }));
}
