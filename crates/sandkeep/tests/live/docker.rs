//! The command line on Docker.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::Command;

use crate::support::{Ran, Sandkeep, unique};

fn docker(config: &Path, args: &[&str]) -> String {
    let output = Command::new("docker").env("DOCKER_CONFIG", config).args(args).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8_lossy(&output.stdout).trim().to_owned()
}

#[test]
#[ignore = "needs Docker"]
fn run_ends_as_the_guest_did_and_leaves_nothing() {
    let (keep, name) = (Sandkeep::on("docker"), unique("foreground"));
    let ran = keep
        .run(&format!("run --name {name} busybox:lab -- sh -c 'echo out; echo err >&2; exit 3'"));
    assert_eq!((ran.code, &*ran.stdout, &*ran.stderr), (3, "out\n", "err\n"));
    keep.fails(
        &format!("run --name {name} --timeout 200ms busybox:lab -- sleep 600"),
        124,
        "timed out",
    );
    keep.fails("run --isolation vm busybox:lab", 125, "cannot isolate");

    let mut running = keep
        .command(&format!("run --name {name} busybox:lab -- sh -c 'echo up; sleep 600'"))
        .spawn()
        .unwrap();
    BufReader::new(running.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    rustix::process::kill_process(
        rustix::process::Pid::from_child(&running),
        rustix::process::Signal::INT,
    )
    .unwrap();
    assert_eq!(Ran::of(running).code, 130);
    assert_eq!(docker(&keep.path("none"), &["ps", "-aq", "--filter", &format!("name={name}")]), "");
}

#[test]
#[ignore = "needs Docker"]
fn the_example_script_runs() {
    let folder = Path::new(env!("CARGO_BIN_EXE_sandkeep")).parent().unwrap();
    let path = format!("{}:{}", folder.display(), std::env::var("PATH").unwrap());
    let home = tempfile::tempdir().unwrap();
    let mut script = Command::new("sh");
    script.args([concat!(env!("CARGO_MANIFEST_DIR"), "/examples/seed.sh"), "busybox:lab"]);
    let output = script
        .env("PATH", path)
        .env("SANDKEEP_BACKEND", "docker")
        .env("SANDKEEP_HOME", home.path())
        .output()
        .unwrap();
    assert_eq!(
        output.stdout, b"seeded\nchanged by the first user\nseeded\nchanged by the second user\n",
        "{output:?}"
    );
}

mod lab {
    use std::fs;
    use std::process::{Child, Stdio};

    use testkit::{Image, Registry};

    use super::*;
    use crate::journeys;

    #[test]
    #[ignore = "needs Docker"]
    fn a_closed_sandbox_comes_back_closed() {
        journeys::a_closed_sandbox_comes_back_closed(&Sandkeep::on("docker"), "docker");
    }

    #[test]
    #[ignore = "needs Docker"]
    fn pulls_by_policy_with_the_users_credentials() {
        journeys::pulls_by_policy_with_the_users_credentials(
            &mut Sandkeep::on("docker"),
            &Registry::start("user", "secret"),
        );
    }

    #[test]
    #[ignore = "needs Docker"]
    fn a_context_names_the_engine_and_later_verbs_remember_it() {
        let (mut keep, name) = (Sandkeep::on("docker"), unique("context"));
        let config = keep.path("docker");
        docker(
            &config,
            &[
                "context",
                "create",
                "named",
                "--docker",
                &format!("host={}", std::env::var("DOCKER_HOST").unwrap()),
            ],
        );
        keep.set("DOCKER_CONFIG", &config).set("DOCKER_HOST", "").set("DOCKER_CONTEXT", "absent");
        keep.fails("run busybox:lab", 125, "no Docker context absent");

        docker(&config, &["context", "use", "named"]);
        keep.set("DOCKER_CONTEXT", "")
            .ok(&format!("run -d --name {name} busybox:lab -- sleep 600"));
        keep.set("DOCKER_HOST", "unix:///absent").set("SANDKEEP_BACKEND", "msb");
        assert_eq!(keep.ok(&format!("exec {name} -- echo hi")), "hi");
    }

    /// A second engine from the lab's own programs, with no network and no experimental flag.
    struct PlainEngine(Child, tempfile::TempDir);

    impl PlainEngine {
        fn start() -> Self {
            let lab = fs::read_to_string("/run/docker-lab.pid").unwrap();
            let environ = fs::read_to_string(format!("/proc/{}/environ", lab.trim())).unwrap();
            let path = environ.split('\0').find_map(|pair| pair.strip_prefix("PATH=")).unwrap();
            let folder = tempfile::tempdir().unwrap();
            let at = |flag: &str, name: &str| format!("--{flag}{}/{name}", folder.path().display());
            // In a network namespace of its own, so that it cannot touch the lab's bridge.
            let mut engine = Command::new("unshare");
            engine
                .env("PATH", path)
                .args(["--net", "dockerd", "--bridge=none", "--iptables=false"])
                .stdout(Stdio::null())
                .stderr(Stdio::null());
            engine.args([
                at("host=unix://", "sock"),
                at("data-root=", "data"),
                at("exec-root=", "run"),
                at("pidfile=", "pid"),
            ]);
            Self(engine.spawn().unwrap(), folder)
        }
    }

    impl Drop for PlainEngine {
        fn drop(&mut self) {
            rustix::process::kill_process(
                rustix::process::Pid::from_child(&self.0),
                rustix::process::Signal::TERM,
            )
            .unwrap();
            self.0.wait().unwrap();
        }
    }

    #[test]
    #[ignore = "needs Docker"]
    fn an_engine_without_the_experimental_flag_hibernates_by_a_stop() {
        let engine = PlainEngine::start();
        let mut keep = Sandkeep::on("docker");
        keep.set("DOCKER_HOST", format!("unix://{}/sock", engine.1.path().display()));
        let image =
            Image::busybox("plain:1").cmd(["sh", "-c", "trap exit TERM; sleep 600 & wait"]).write();
        let load = format!("image load {}", image.path().display());
        let mut tries =
            (0..300).inspect(|_| std::thread::sleep(std::time::Duration::from_millis(200)));
        assert!(tries.any(|_| keep.run(&load).code == 0), "the engine never answered");

        keep.ok("run -d --name plain --net none plain:1");
        let (slept, woken) = (keep.json("hibernate plain"), keep.json("wake plain"));
        assert_eq!(
            (&slept["mechanism"], &woken["outcome"]),
            (&"stop".into(), &"cold-booted".into())
        );
        for result in [slept, woken] {
            assert!(
                result["processes_preserved"] == false
                    && result["detail"].as_str().unwrap().contains("experimental flag"),
                "{result}"
            );
        }
    }
}
