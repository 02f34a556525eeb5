//! A spec survives serde, and reading one validates it.

use std::time::Duration;

use proptest::prelude::*;
use sandbox_spec::{Build, Config, EgressRequirement, OnBoot, Ready, Spec};
use serde_json::{Value, json};

const OPTIONS: [fn(Spec, &str) -> Spec; 16] = [
    |spec, text| spec.env("KEY", text),
    |spec, text| spec.label("key", text),
    |spec, text| spec.command([text]),
    |spec, text| spec.on_boot(OnBoot::shell(text).in_background()),
    |spec, text| spec.copy_bytes_with_mode(text, "/etc/note", 0o600),
    |spec, text| spec.ready(Ready::exec(["echo", text])),
    |spec, _| spec.ready(Ready::health_check_with(None, Some(Duration::from_millis(1500)))),
    |spec, _| spec.port("[::1]:53:53/udp").port(80).ready(Ready::http_status(80, "/", 401)),
    |spec, _| spec.memory("1.5G").cpus("0.5").root_disk("2G"),
    |spec, _| spec.allow("*.example.com:443").secret("TOKEN@api.example.com"),
    |spec, _| spec.tmpfs("/run:size=1m,noexec"),
    |spec, _| spec.copy("/host/a", "/into/").copy("/host/b", "/b"),
    |spec, _| spec.name("db").user("1:2").workdir("/work"),
    |spec, _| spec.init().terminal().stop_signal("int"),
    |spec, _| spec.require_filtered(EgressRequirement::default()),
    |spec, _| spec.ready_timeout(Duration::from_secs(3)),
];

proptest! {
    #[test]
    fn a_spec_round_trips(chosen: [bool; 16], is_built: bool, text in "[^\0]{0,20}") {
        let base = match is_built {
            true => Spec::from_build(Build::new("app").arg("A", &text).target("test")),
            false => Spec::new("alpine"),
        };
        let options = OPTIONS.iter().zip(chosen).filter(|(_, is_chosen)| *is_chosen);
        let spec = options.fold(base, |spec, (option, _)| option(spec, &text));
        let read: Spec = serde_json::from_str(&serde_json::to_string(&spec).unwrap()).unwrap();
        prop_assert_eq!(read.build().unwrap(), spec.build().unwrap());
    }
}

#[test]
fn reading_refuses_what_the_builder_would() {
    let cases = [
        ("memory", json!("512"), "invalid size"),
        ("name", json!("-rm"), "invalid sandbox name"),
        ("env", json!({ "A=B": "c" }), "invalid variable name"),
        ("labels", json!({ "sandkeep.id": "c" }), "is reserved"),
        ("command", json!(["a\0"]), "NUL byte"),
        ("aliases", json!(["db"]), "needs a network"),
        ("ready", json!([{ "port": 0 }]), "invalid readiness port"),
        ("files", json!([{ "guest": "a", "bytes": [], "mode": 0 }]), "invalid guest path"),
        ("privileged", json!(true), "unknown field `privileged`"),
        ("mounts", json!([{ "host": "/a", "guest": "/a", "ro": true }]), "unknown field `ro`"),
        ("policy", Value::Null, "invalid type"),
    ];
    for (key, value, expected) in cases {
        let mut spec = serde_json::to_value(Spec::new("alpine")).unwrap();
        spec[key] = value;
        let refusal = serde_json::from_value::<Config>(spec).unwrap_err().to_string();
        assert!(refusal.contains(expected), "{key}: {refusal}");
    }
}

#[test]
fn a_spec_with_a_bad_value_is_not_written() {
    let refusal = serde_json::to_string(&Spec::new("alpine").memory(512)).unwrap_err();
    assert!(refusal.to_string().starts_with("invalid size"), "{refusal}");
}
