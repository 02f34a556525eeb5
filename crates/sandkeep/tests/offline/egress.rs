//! `egress`: bad values, and printing rules.

use crate::support::stdout_of;
use crate::without_backends;

#[test]
fn a_bad_flag_is_a_usage_error() {
    let keep = without_backends();
    for (flags, cause) in [
        ("--target example.com:443", "use a literal address"),
        ("--target 127.0.0.1:80", "another machine"),
        ("--timeout 16s", "500 to 15000"),
        ("--allowed-host-port 0", "--allowed-host-port"),
        ("box --network agents", "cannot be used with"),
    ] {
        keep.fails(&format!("egress check {flags}"), 2, cause);
    }
}

#[test]
fn a_bad_variable_is_an_error_and_no_verdict() {
    let keep = without_backends();
    for (name, value) in [
        ("SANDBOX_EGRESS_PROBE_TARGETS", "192.0.2.1"),
        ("SANDBOX_ALLOWED_HOST_PORTS", "http"),
        ("SANDBOX_EGRESS_PROBE_TIMEOUT_MS", "499"),
    ] {
        let output = keep.command("egress check --json").env(name, value).output().unwrap();
        assert_eq!((output.status.code(), output.stdout.len()), (Some(1), 0), "{output:?}");
        assert!(String::from_utf8_lossy(&output.stderr).contains(name), "{output:?}");
    }
}

#[test]
fn rules_for_the_default_network_need_no_engine() {
    let keep = without_backends();
    let script = stdout_of(keep.command("egress rules").env("SANDBOX_ALLOWED_HOST_PORTS", "8080"));
    for tool in ["iptables", "ip6tables"] {
        assert!(script.contains(&format!("{tool} -I DOCKER-USER -i docker0 ! -o docker0 -j DROP")));
        assert!(
            script.contains(&format!("{tool} -I INPUT -i docker0 -p tcp --dport 8080 -j ACCEPT"))
        );
    }
    keep.fails("egress rules --allow example.com:443", 1, "by name");
}
