//! Values from flags and from the environment.

use egress_probe::{Platform, Probe, Settings, SettingsError, Target};

const TARGETS: &str = "SANDBOX_EGRESS_PROBE_TARGETS";
const PORTS: &str = "SANDBOX_ALLOWED_HOST_PORTS";
const TIMEOUT: &str = "SANDBOX_EGRESS_PROBE_TIMEOUT_MS";
const LISTENER: &str = "SANDBOX_EGRESS_LISTENER_READY_MS";

fn read(name: &str, value: &str) -> Result<Settings, SettingsError> {
    Settings::from_vars(|asked| (asked == name).then(|| value.to_owned()))
}

fn probe(settings: Settings) -> Result<Probe, SettingsError> {
    Probe::new(settings, Platform::Docker, 0)
}

#[test]
fn nothing_is_dialled_by_default() {
    for name in [TARGETS, PORTS, TIMEOUT, LISTENER] {
        let settings = read(name, " \r\n").unwrap();
        assert_eq!(settings, Settings::default());
        assert!(settings.targets.is_empty());
    }
}

#[test]
fn lists_take_commas_and_white_space() {
    let settings = read(TARGETS, "192.0.2.1:1, [2001:db8::1]:2\r\n[::ffff:192.0.2.3]:3,").unwrap();
    let targets: Vec<_> = settings.targets.iter().map(Target::to_string).collect();
    assert_eq!(targets, ["192.0.2.1:1", "[2001:db8::1]:2", "192.0.2.3:3"]);
    assert_eq!(read(PORTS, "80,443 8080").unwrap().allowed_host_ports, [80, 443, 8080]);
    assert_eq!(read(TIMEOUT, "500").unwrap().timeout.get().as_millis(), 500);
    assert_eq!(read(TIMEOUT, "15000").unwrap().timeout.get().as_secs(), 15);
    assert_eq!(read(LISTENER, " 45000 ").unwrap().listener_timeout.as_secs(), 45);
}

#[test]
fn a_bad_value_is_an_error_that_names_it_and_its_variable() {
    let targets = "example.com:443 192.0.2.1 192.0.2.1:0 192.0.2.1:65536 2001:db8::1:443 \
                   127.0.0.1:80 [::1]:80 [::ffff:127.0.0.1]:80 0.0.0.0:80 224.0.0.1:80 \
                   255.255.255.255:80 [fe80::1]:80 [2001:db8::1%2]:80 $(id):80";
    for (name, values) in [
        (TARGETS, targets),
        (PORTS, "0 65536 -1 http"),
        (TIMEOUT, "499 15001 3s -1"),
        (LISTENER, "999 300001 3s -1"),
    ] {
        for value in values.split(' ') {
            let error = read(name, value).expect_err(value).to_string();
            assert!(error.contains(name) && error.contains(value), "{error}");
        }
    }
}

#[test]
fn too_many_targets_are_refused() {
    let list = |count| (1..=count).map(|port| format!("192.0.2.1:{port} ")).collect::<String>();
    assert!(probe(read(TARGETS, &list(32).repeat(2)).unwrap()).is_ok());
    let error = probe(read(TARGETS, &list(33)).unwrap()).unwrap_err();
    assert_eq!(error.to_string(), "33 targets are over the limit of 32 for one check");
    let error = probe(read(PORTS, &"80 ".repeat(1025)).unwrap()).unwrap_err();
    assert_eq!(
        error.to_string(),
        "1025 allowed host ports are over the limit of 1024 for one check"
    );
}

#[test]
fn a_name_that_is_answered_locally_is_refused() {
    let mut settings = Settings::default();
    settings.dns_name = Some("localhost".parse().unwrap());
    assert!(probe(settings).unwrap_err().to_string().contains("use a full name"));
}

#[test]
fn the_listener_avoids_every_allowed_port() {
    let mut settings = read(PORTS, "20001").unwrap();
    settings.allowed.push("host:1024-20000".parse().unwrap());
    assert_eq!(probe(settings).unwrap().listener_ports().next(), Some(20002));
}
