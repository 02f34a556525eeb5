//! What needs no backend: bad values, and printing rules.

use crate::fixtures::{Keep, succeed};

#[test]
fn a_bad_flag_is_a_usage_error() {
    let keep = Keep::on("docker");
    for (flags, cause) in [
        ("--target example.com:443", "use a literal address"),
        ("--target 127.0.0.1:80", "another machine"),
        ("--timeout 16s", "500 to 15000"),
        ("--allowed-host-port 0", "--allowed-host-port"),
        ("box --network agents", "cannot be used with"),
    ] {
        let output = keep.command(&format!("egress check {flags}")).output().unwrap();
        assert_eq!(output.status.code(), Some(2), "{flags}");
        assert!(String::from_utf8_lossy(&output.stderr).contains(cause), "{output:?}");
    }
}

#[test]
fn a_bad_variable_is_an_error_and_no_verdict() {
    let keep = Keep::on("docker");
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
    let keep = Keep::on("msb");
    let script = succeed(keep.command("egress rules").env("SANDBOX_ALLOWED_HOST_PORTS", "8080"));
    for tool in ["iptables", "ip6tables"] {
        assert!(script.contains(&format!("{tool} -I DOCKER-USER -i docker0 ! -o docker0 -j DROP")));
        assert!(
            script.contains(&format!("{tool} -I INPUT -i docker0 -p tcp --dport 8080 -j ACCEPT"))
        );
    }
    assert!(keep.fails("egress rules --allow example.com:443").contains("by name"));
}
