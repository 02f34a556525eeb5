//! The engine's refusals: recorded ones, and the same provoked on a live engine.
//!
//! With `RECORD=1`, the live test writes `captures/ENGINE-RELEASE.jsonl` anew.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use docker_api::errors::{Cause, NotStarted, classify};
use serde_json::Value;

fn captures() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("captures")
}

fn reading(case: &str, text: &str) -> String {
    let failure = classify(text);
    match failure.program_reason() {
        _ if case.starts_with("exec") => format!("{:?}", NotStarted::classify(text)),
        Some(reason) => format!("{:?}: {reason}", failure.cause),
        None => format!("{:?}", failure.cause),
    }
}

#[test]
fn each_recorded_refusal_is_read() {
    let mut files: Vec<_> = captures().read_dir().unwrap().map(|it| it.unwrap().path()).collect();
    files.sort();
    let mut table = String::new();
    for file in files {
        for line in fs::read_to_string(file).unwrap().lines() {
            let capture: Value = serde_json::from_str(line).unwrap();
            let [docker, case, text] =
                ["docker", "case", "text"].map(|key| capture[key].as_str().unwrap());
            writeln!(table, "{docker:14} {case:22} {}", reading(case, text)).unwrap();
        }
    }
    insta::assert_snapshot!(table);
}

#[test]
fn a_taken_host_port_is_told_from_other_numbers() {
    for text in [
        "on endpoint 7 (03e7): Error starting userland proxy: listen tcp4 127.0.0.1:4256: bind: address already in use",
        "on endpoint a (9ac4): failed to bind host port for 127.0.0.1:4256:172.17.0.2:80/tcp: address already in use",
        "rootlessport listen tcp 127.0.0.1:4256: bind: address already in use",
        "Bind for [2001:470::1]:4256 failed: port is already allocated",
    ] {
        assert_eq!(classify(text).taken_port(), Some(4256), "{text}");
    }
    assert_eq!(classify("No such container: 4256").taken_port(), None);
}

#[test]
fn a_programs_name_cannot_pass_for_another_cause() {
    let text = r#"unable to start container process: exec: "no such image": executable file not found in $PATH: unknown"#;
    assert_eq!(classify(text).cause, Cause::ProgramMissing);
}

/// As Docker 28 answered a create while it was being stopped, which no test can time.
#[test]
fn an_engine_that_is_going_down_is_known() {
    let text = "Canceled: grpc: the client connection is closing: context canceled";
    assert_eq!(classify(text).cause, Cause::ShuttingDown);
}

/// The first two are from Docker 28.5. Docker 29.5.1 words it as the third.
#[test]
fn a_mount_behind_a_link_is_told_from_other_failures_of_a_copy() {
    for text in [
        "mkdirat var/run: statat var/run: path escapes from parent",
        "openat f: path escapes from parent",
        "mkdirat var/run: file exists",
    ] {
        assert_eq!(classify(text).cause, Cause::MountBehindLink);
    }
    assert_eq!(classify("mkdirat data: no space left on device").cause, Cause::Unknown);
}

mod docker {
    use std::net::TcpListener;
    use std::process::Command;

    use serde_json::json;

    use super::*;

    /// What the client printed, without its own words around the engine's.
    fn docker(line: &str) -> String {
        let output = Command::new("docker").args(line.split(' ')).output().unwrap();
        let printed = String::from_utf8([output.stderr, output.stdout].concat()).unwrap();
        let first = printed.lines().next().unwrap_or_default();
        first.trim_start_matches("Error response from daemon: ").to_owned()
    }

    #[test]
    #[ignore = "needs Docker"]
    fn each_refusal_is_read_as_it_is_worded_today() {
        let name = format!("errors-{}", std::process::id());
        let taken = TcpListener::bind("127.0.0.1:0").unwrap();
        let start = |options: &str| {
            docker(&format!("rm -f {name}"));
            let made = docker(&format!("create --stop-timeout 0 --name {name} {options}"));
            // Podman looks for the network at once.
            if made.contains(' ') { made } else { docker(&format!("start {name}")) }
        };
        let then = |first: &str, second: &str| {
            start("busybox:lab sleep 600");
            docker(&first.replace("NAME", &name));
            docker(&second.replace("NAME", &name))
        };
        let port = format!("-p {}:80 busybox:lab true", taken.local_addr().unwrap());
        let bind = "create --mount type=bind,src=/absent,dst=/a busybox:lab";
        let cases = [
            ("no-container", docker("start absent"), "NoSuchContainer"),
            ("no-image", docker("create --pull=never absent:1"), "NoSuchImage"),
            ("no-bind-source", docker(bind), "BindSourceMissing"),
            ("no-network", start("--network absent busybox:lab true"), "NoSuchNetwork"),
            ("port-taken", start(&port), "PortInUse"),
            ("program-not-on-path", start("busybox:lab absent"), "ProgramMissing"),
            ("program-missing", start("busybox:lab /no/such"), "ProgramMissing"),
            ("program-is-a-folder", start("busybox:lab /bin"), "ProgramNotRunnable"),
            ("name-taken", then("ps", "create --name NAME busybox:lab"), "NameTaken"),
            ("stopped", then("kill NAME", "kill NAME"), "NotRunning"),
            ("paused", then("pause NAME", "exec NAME true"), "Paused"),
            ("exec-no-shell", then("exec NAME rm /bin/sh", "exec NAME /bin/sh"), "NoShell"),
            ("exec-no-workdir", then("ps", "exec -w /absent NAME /bin/sh"), "Other"),
            ("exec-no-user", then("ps", "exec -u absent NAME /bin/sh"), "Other"),
        ];
        docker(&format!("rm -f {name}"));

        let (version, mut lines) = (docker("version --format {{.Server.Version}}"), String::new());
        let is_podman = docker("version --format {{.Server.Components}}").contains("Podman");
        for (case, text, cause) in cases {
            // Podman makes a missing source, and the client hides its words about a user.
            if is_podman && matches!(case, "no-bind-source" | "exec-no-user") {
                continue;
            }
            assert!(reading(case, &text).starts_with(cause), "{case}: {text}");
            writeln!(lines, "{}", json!({ "docker": version, "case": case, "text": text }))
                .unwrap();
        }
        if std::env::var_os("RECORD").is_some() {
            let engine = if is_podman { "podman" } else { "docker" };
            let release = version.split('.').next().unwrap();
            fs::write(captures().join(format!("{engine}-{release}.jsonl")), lines).unwrap();
        }
    }
}
