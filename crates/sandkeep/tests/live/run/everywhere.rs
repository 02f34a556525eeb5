//! What holds on each backend. Each check boots as few times as it can.

use std::fs;
use std::io::Write;
use std::process::Stdio;

use serde_json::json;
use testkit::Image;

use crate::support::{IMAGE, SANDKEEP, Sandkeep, wait_for};

fn output_arrives_byte_for_byte(keep: &Sandkeep) {
    let mut bytes = "日本語".repeat(100_000).into_bytes();
    let mut random = fastrand::Rng::with_seed(1);
    bytes.extend((0..300_000).map(|_| random.u8(..)));
    fs::write(keep.path("bytes"), &bytes).unwrap();

    let run = format!(
        "run {} --copy bytes:/bytes {IMAGE} sh -c 'cat /bytes; cat /bytes >&2'",
        crate::fixtures::small()
    );
    let output = keep.spawn(&run).wait_with_output().unwrap();
    assert!(output.status.success() && output.stdout == bytes);
    // Lines about slow steps may come first.
    assert!(output.stderr.ends_with(&bytes));
}

fn a_server_is_looked_at_reaped_for_and_stopped(keep: &Sandkeep) {
    let name = keep.unique("server");
    let flags = format!("{} --init --tmpfs /t:size=64m,noexec -p 81-82", crate::fixtures::small());
    keep.ok(&format!("run -d --name {name} {flags} {IMAGE} sh -c 'seq 5; exec sleep 600'"));
    wait_for("its lines", || keep.ok(&format!("logs --tail 2 {name}")) == "4\n5");
    // As `pgrep -f` would, which this busybox lacks: only the command itself may hold its words.
    let listed = keep.ok(&format!("exec {name} -- /bin/busybox find /proc -maxdepth 2 -name cmdline -exec cat {{}} + -o -name no-such-server"));
    assert_eq!(listed.matches("no-such-server").count(), 1, "{listed}");
    assert_eq!(keep.json(&["inspect", &name])["ports"][1]["guest"], 82);
    let mount = keep.shell(&name, "grep ' /t ' /proc/mounts");
    assert!(mount.contains("noexec") && mount.contains("size=65536k"), "{mount}");

    keep.shell(&name, "for _ in $(seq 30); do (true &); done");
    wait_for("the orphans to go", || !keep.shell(&name, "ps -o stat").contains('Z'));
    let stopped = keep.json(&["stop", &name]);
    assert_eq!((&stopped["exit_code"], &stopped["forced"]), (&143.into(), &false.into()));
}

/// The image clears its entrypoint, and the first try of its health check hangs at each boot.
fn each_boot_is_like_the_first(backend: &str) {
    let keep = Sandkeep::isolated(backend);
    let test = ["CMD-SHELL", "mkdir /scratch/tried && sleep 500; test -d /scratch/tried"];
    let image = Image::busybox(&keep.image()).entrypoint([""]).cmd(["sleep", "600"]);
    let image = image.setting("Healthcheck", json!({ "Test": test, "Timeout": 1_000_000_000 }));
    keep.ok(&["image", "load", image.write().path().to_str().unwrap()]);

    let [first, copy] = ["first", "copy"].map(|name| keep.unique(name));
    let look = |name: &str| {
        assert_eq!(keep.shell(name, "touch /scratch/new && stat -c %a /scratch"), "1777");
        let processes = keep.ok(&["exec", name, "ps"]);
        assert!(processes.contains("sleep 600") && !processes.contains("sleep 500"), "{processes}");
    };
    // msb does not tell an image's health check.
    let check = if backend == "msb" { "" } else { "--ready-health-check" };
    let flags = format!("{} --init -u 1234 --tmpfs /scratch {check}", crate::fixtures::small());
    keep.ok(&format!("run -d --name {first} {flags} {}", keep.image()));
    look(&first);
    keep.ok(&["restart", &first]);
    look(&first);
    keep.ok(&["checkpoint", "create", &first, "saved"]);
    keep.ok(&["restore", "saved", "--name", &copy]);
    look(&copy);
}

fn a_job_under_nohup_outlives_its_terminal(keep: &Sandkeep) {
    let name = keep.ok(&format!("run -d {} --init {IMAGE} sleep 600", crate::fixtures::small()));
    let runs = |command: &str| keep.ok(&["exec", &name, "ps"]).contains(command);
    let session = format!("echo $$ >pid; exec {SANDKEEP} exec -it {name} sh");
    let mut script = keep.tool("script");
    script.args(["-qfc", &session, "typescript"]).stdin(Stdio::piped()).stdout(Stdio::null());
    let mut terminal = script.spawn().unwrap();
    let shown = || fs::read_to_string(keep.path("typescript")).unwrap_or_default();
    wait_for("a prompt", || shown().contains("/ # "));
    // What `nohup` does, which this busybox lacks.
    let keys = b"(trap '' HUP; exec /bin/sleep 500 >/dev/null 2>&1) & /bin/sleep 400\r";
    terminal.stdin.as_mut().unwrap().write_all(keys).unwrap();
    wait_for("both jobs", || runs("sleep 500") && runs("sleep 400"));

    terminal.kill().unwrap();
    terminal.wait().unwrap();
    let ours = format!("/proc/{}/cmdline", fs::read_to_string(keep.path("pid")).unwrap().trim());
    wait_for("our exit", || fs::read(&ours).unwrap_or_default().is_empty());
    wait_for("the foreground job to go", || !runs("sleep 400"));
    assert!(runs("sleep 500"));
}

/// Docker refuses the start. Elsewhere the workload exits with 127.
fn a_missing_program_is_reported_by_a_detached_run(keep: &Sandkeep) {
    let ran = keep.run(&format!("run -d {} {IMAGE} missing", crate::fixtures::small()));
    let is_refused = ran.code == 127 && ran.stderr.contains("has no program \"missing\"");
    assert!(is_refused || ran.stderr.contains("has already exited (127)"), "{ran:?}");
}

macro_rules! like_docker_on {
    ($backend:ident, $needs:literal) => {
        mod $backend {
            use crate::run::everywhere;
            use crate::support::Sandkeep;

            #[test]
            #[ignore = $needs]
            fn each_boot_is_like_the_first() {
                everywhere::each_boot_is_like_the_first(stringify!($backend));
            }

            #[test]
            #[ignore = $needs]
            fn a_job_under_nohup_outlives_its_terminal() {
                let keep = Sandkeep::on(stringify!($backend));
                everywhere::a_job_under_nohup_outlives_its_terminal(&keep);
            }

            #[test]
            #[ignore = $needs]
            fn a_missing_program_is_reported_by_a_detached_run() {
                let keep = Sandkeep::on(stringify!($backend));
                everywhere::a_missing_program_is_reported_by_a_detached_run(&keep);
            }
        }
    };
}

mod like_docker {
    like_docker_on!(docker, "needs Docker");

    mod slow {
        like_docker_on!(kubernetes, "needs kube-lab");
        like_docker_on!(msb, "needs msb with KVM");
    }
}

macro_rules! on {
    ($backend:ident, $needs:literal) => {
        mod $backend {
            use crate::support::Sandkeep;

            #[test]
            #[ignore = $needs]
            fn output_arrives_byte_for_byte() {
                let keep = Sandkeep::on(stringify!($backend));
                crate::run::everywhere::output_arrives_byte_for_byte(&keep);
            }

            #[test]
            #[ignore = $needs]
            fn a_server_is_looked_at_reaped_for_and_stopped() {
                let keep = Sandkeep::on(stringify!($backend));
                crate::run::everywhere::a_server_is_looked_at_reaped_for_and_stopped(&keep);
            }
        }
    };
}

on!(docker, "needs Docker");

mod slow {
    on!(msb, "needs msb with KVM");
}
