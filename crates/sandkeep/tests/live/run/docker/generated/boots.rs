//! Seeded images, references and flags, each through a first boot, a restart and a restore.
//!
//! Docker has no restore, so ours is compared with its second restart.

use std::process::Command;

use fastrand::Rng;
use serde_json::{Value, json};
use testkit::Image;

use super::FLAGS;
use crate::support::{Sandkeep, docker, stdout_of, wait_for};

const WORKLOAD: &str = r#"#!/bin/sh
echo BOOT; printf '%s|' "$@"; echo; id; pwd; hostname; echo "first: $(($$ == 1))"; umask; env | sort
grep -E '^(Cap|SigBlk|NoNewPrivs)' /proc/self/status; grep db /etc/hosts; ls /sys/class/net
for at in / /tmp /v /v/inner /owned .; do
    { echo boot >>"$at/count" && wc -l "$at/count" && stat -c '%n %a %u:%g' "$at"; } 2>/dev/null
done
for at in /t /scratch /new/deep /v/memory /linked/memory; do
    [ ! -d $at ] || echo "tmpfs $(stat -c '%n %a %u' $at) [$(ls $at)] $(touch $at/new 2>&1)"
done
df -k /t /dev/shm 2>/dev/null | awk '{ print $2 }'
for signal in TERM INT USR1 USR2; do trap "echo got $signal; exit 7" $signal; done
echo UP; sleep 600 & wait
"#;

/// At most one of each group is used, as of [`FLAGS`].
const MORE_FLAGS: [&[&[&str]]; 3] = [
    &[&["--tmpfs", "/scratch"], &["--tmpfs", "/scratch:mode=770,uid=7"]],
    &[&["--tmpfs", "/new/deep"], &["--tmpfs", "/v/memory"], &["--tmpfs", "/linked/memory"]],
    &[&["--stop-signal", "USR2"]],
];

/// `NAME` stands for a name of the test's own.
const REFERENCES: [&str; 10] = [
    "[::1]:5000/team/NAME:1",
    "NAME",
    "Host/NAME:_",
    "docker.io/library/NAME:V1.2-x",
    "localhost/NAME:_-",
    "under_score.test/NAME",
    "[2001:DB8::2]/NAME",
    "a__b/c--d.e/NAME:0",
    "203.0.113.2:80/NAME",
    "index.docker.io/team/NAME",
];

fn random_image(random: &mut Rng, tag: &str) -> Image {
    let check = json!({ "Test": ["CMD", "false"], "Timeout": 1_000_000_000 });
    let settings = [
        ("Entrypoint", json!([null, [], [""], ["/bin/env"], ["/workload", "", "a b"]])),
        ("Cmd", json!([["/workload"], ["/workload", "$HOME", "--"], ["sh", "/workload"]])),
        ("User", json!(["", "nobody", "1234", "1234:99", "nobody:7", "0:nogroup", "1234:", ":99"])),
        ("WorkingDir", json!(["", "/owned", "/not there/yet", "/etc/../tmp/", "/linked", "/v"])),
        ("Env", json!([["PATH=/bin"], ["PATH=/bin", "a.b=c", "EMPTY=", "HOME=/h", "A=2="]])),
        ("Volumes", json!([null, { "/v": {} }, { "/v/": {}, "/v/inner": {} }, { "/owned": {} }])),
        ("StopSignal", json!(["", "SIGUSR1", "usr2", "2"])),
        ("Healthcheck", json!([null, check, { "Test": ["NONE"] }])),
        ("ExposedPorts", json!([null, { "80/tcp": {} }])),
        ("Labels", json!([null, { "a": "", "b c": "d" }])),
    ];
    let image = Image::busybox(tag).file("/workload", WORKLOAD, 0o755).file("/own", tag, 0o644);
    let image =
        image.folder("/owned", 0o750, 1234).folder("/real", 0o777, 0).link("/linked", "real");
    settings.into_iter().fold(image, |image, (key, choices): (_, Value)| {
        let value = random.choice(choices.as_array().unwrap()).unwrap();
        println!("{key}: {value}");
        image.setting(key, value.clone())
    })
}

/// A sandbox of ours, or a container of Docker's.
struct Subject<'a> {
    keep: &'a Sandkeep,
    program: &'a str,
    name: String,
}

impl Subject<'_> {
    fn command(&self, words: &[&str]) -> Command {
        let mut command = self.keep.tool(self.program);
        command.args(words).arg(&self.name);
        command
    }

    fn log(&self) -> String {
        stdout_of(&mut self.command(&["logs"]))
    }

    /// What the workload saw at its `nth` boot, and what a command sees then.
    fn survey(&self, nth: usize) -> Vec<String> {
        wait_for("the boot", || self.log().lines().filter(|line| *line == "UP").count() == nth);
        let look = ["/bin/sh", "-c", "id; pwd; cat /proc/$$/environ | tr '\\0' '\\n' | sort"];
        let (seen, log) = (stdout_of(self.command(&["exec"]).args(look)), self.log());
        log.rsplit("BOOT\n").next().unwrap().lines().chain(seen.lines()).map(Into::into).collect()
    }

    /// The signal that ended it, and its exit code.
    fn stop(&self) -> (Option<String>, String) {
        stdout_of(&mut self.command(&["stop"]));
        (self.log().lines().last().map(Into::into), stdout_of(&mut self.command(&["wait"])))
    }
}

impl Drop for Subject<'_> {
    fn drop(&mut self) {
        if self.program == "docker" {
            let _ = self.command(&["rm", "-fv"]).output();
        }
    }
}

fn compare(seed: usize) {
    let (mut keep, mut random) = (Sandkeep::on("docker"), Rng::with_seed(seed as u64));
    let reference = REFERENCES[seed % REFERENCES.len()].replace("NAME", &keep.unique("named"));
    let archive = random_image(&mut random, &keep.image()).write();
    keep.ok(&["image", "load", archive.path().to_str().unwrap()]);
    keep.images.extend([reference.clone(), keep.image()]);
    docker(&["tag", &keep.image(), &reference]);

    let mut args = vec!["--pull", "never", "--hostname", "box"];
    for group in FLAGS.iter().chain(&MORE_FLAGS) {
        args.extend(group.get(random.usize(..group.len() * 2)).copied().unwrap_or_default());
    }
    // A new entrypoint drops the image's command.
    let has_command = args.contains(&"--entrypoint") || random.bool();
    args.push(&reference);
    args.extend(has_command.then_some("/workload"));
    println!("seed {seed}: {args:?}");

    let subject = |program, name| Subject { keep: &keep, program, name: keep.unique(name) };
    let [ours, copy] = ["ours", "copy"].map(|name| subject(&keep.launcher[0], name));
    let theirs = subject("docker", "theirs");
    for side in [&theirs, &ours] {
        stdout_of(keep.tool(side.program).args(["run", "-d", "--name", &side.name]).args(&args));
    }
    let first = theirs.survey(1);
    assert_eq!(ours.survey(1), first, "the first boot of seed {seed}");

    // Under an old runc, Docker's own tmpfs loses its mode at a restart.
    let restart_theirs = |nth| {
        stdout_of(&mut theirs.command(&["restart"]));
        let is_tmpfs = |line: &&String| line.starts_with("tmpfs ");
        let (seen, mut tmpfs) = (theirs.survey(nth), first.iter().filter(is_tmpfs));
        let line = |line| if is_tmpfs(&line) { tmpfs.next().unwrap() } else { line };
        seen.iter().map(line).cloned().collect::<Vec<_>>()
    };
    keep.ok(&["restart", &ours.name]);
    assert_eq!(ours.survey(2), restart_theirs(2), "the restart of seed {seed}");

    keep.ok(&["checkpoint", "create", &ours.name, "saved"]);
    keep.ok(&["restore", "saved", "--name", &copy.name]);
    assert_eq!(copy.survey(1), restart_theirs(3), "the restore of seed {seed}");
    assert_eq!(copy.stop(), theirs.stop(), "the stop of seed {seed}");
}

#[test]
#[ignore = "needs Docker"]
fn each_boot_matches() {
    (0..3).for_each(compare);
}

mod slow {
    use super::compare;

    #[test]
    #[ignore = "needs Docker"]
    fn more_boots_match() {
        (3..20).for_each(compare);
    }

    #[test]
    #[ignore = "needs Docker"]
    fn yet_more_boots_match() {
        (20..40).for_each(compare);
    }
}
