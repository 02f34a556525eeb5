//! Seeded mixes of flags, images, commands and input, each run through us and through `docker`.

mod boots;

use std::fs;
use std::process::{Command, Output};

use fastrand::Rng;
use serde_json::json;
use testkit::Image;

use crate::support::{Sandkeep, docker};

/// At most one of each group is used.
const FLAGS: [&[&[&str]]; 14] = [
    &[&["-u", "nobody"], &["-u", "7:8"], &["--user=0"]],
    &[&["-w", "/etc"], &["-w", "/made/for it"]],
    &[&["-e", "x.y=a b"], &["-e", "TEXT='\"$x\n\\"], &["-e", "HOME="], &["-e", "UNSET_HERE"]],
    &[&["-i"]],
    &[&["--init"]],
    &[&["--read-only"]],
    &[&["--cap-add", "net_admin"], &["--cap-drop", "ALL", "--cap-add", "CAP_CHOWN"]],
    &[&["--add-host", "db:192.0.2.9"], &["--add-host", "db=2001:db8::9"]],
    &[&["--tmpfs", "/t:size=64m"], &["--mount", "type=tmpfs,dst=/t,tmpfs-size=1048576"]],
    &[&["-v", "/v"], &["--mount", "type=volume,target=/v"]],
    &[&["--net", "none"], &["--network", "bridge"]],
    &[&["-m", "64m", "--pids-limit", "50"], &["--shm-size", "8m"]],
    &[&["--entrypoint", ""], &["--entrypoint", "/bin/env"]],
    &[&["-l", "a=b c"]],
];

const SURVEY: &str = r#"id; pwd; hostname; echo "first: $(($$ == 1))"; umask
    grep -E '^(Cap|SigIgn|SigBlk|NoNewPrivs)' /proc/self/status; grep db /etc/hosts; ls /sys/class/net
    for at in / /t /v /dev/shm; do touch $at/new; echo $at $?; done; df -k /t /dev/shm"#;

const COMMANDS: [&[&str]; 8] = [
    &[],
    &["/bin/env"],
    &["/bin/ash", "-c", SURVEY],
    &["/bin/ash", "-c", SURVEY],
    &["/bin/cat"],
    &["/bin/printf", "%s|", "", "-x", "$HOME", "--", "é\n"],
    &["/bin/ash", "-c", "printf 'no end'; printf '\\377\\0' >&2; exit 254"],
    &["/bin/ash", "-c", "/bin/cat; /bin/cat /bin/busybox"],
];

fn load(keep: &mut Sandkeep, edit: impl FnOnce(Image) -> Image) -> String {
    let tag = keep.unique("image:1");
    let image = edit(Image::busybox(&tag)).write();
    keep.ok(&["image", "load", image.path().to_str().unwrap()]);
    keep.images.push(tag.clone());
    tag
}

fn compare(seed: u64, rounds: usize, edit: impl FnOnce(Image) -> Image) {
    let (mut keep, mut random) = (Sandkeep::on("docker"), Rng::with_seed(seed));
    let image = load(&mut keep, edit);
    for command in COMMANDS.iter().cycle().take(rounds) {
        let name = keep.unique(random.choice(["A_b.c", "0", "x--"]).unwrap());
        let mut args = vec!["run", "--rm", "--name", &name, "--hostname", "box"];
        for group in FLAGS {
            args.extend(group.get(random.usize(..group.len() * 2)).copied().unwrap_or_default());
        }
        args.push(&image);
        args.extend(*command);
        let input: Vec<u8> = (0..random.usize(..20_000)).map(|_| random.u8(..)).collect();
        fs::write(keep.path("input"), input).unwrap();

        let run = |mut program: Command| {
            let input = fs::File::open(keep.path("input")).unwrap();
            let Output { status, stdout, stderr } =
                program.args(&args).stdin(input).output().unwrap();
            let mut lines: Vec<_> =
                stdout.split(|byte| *byte == b'\n').map(<[u8]>::to_vec).collect();
            if *command == ["/bin/env"] {
                lines.sort();
            }
            // A refusal is in each program's own words.
            let is_refused = matches!(status.code(), Some(125..=127));
            let stderr =
                String::from_utf8_lossy(if is_refused { &[] } else { &stderr }).into_owned();
            let said = stderr.lines().filter(|line| !is_aside(line)).map(str::to_owned);
            (status.code(), said.collect::<Vec<_>>(), lines)
        };
        let (ours, theirs) = (run(keep.tool(&keep.launcher[0])), run(keep.tool("docker")));
        assert_eq!((&ours.0, &ours.1), (&theirs.0, &theirs.1), "{args:?}");
        let difference = ours.2.iter().zip(&theirs.2).find(|(a, b)| a != b);
        let difference = difference.map(|(a, b)| [a, b].map(|it| it.escape_ascii().to_string()));
        assert_eq!((difference, ours.2.len()), (None, theirs.2.len()), "{args:?}");
    }
}

/// Either program may remark on a slow step, or on what this kernel cannot limit.
fn is_aside(line: &str) -> bool {
    line.starts_with("still ") || line.contains("swap")
}

fn with_entrypoint(image: Image) -> Image {
    let script = "#!/bin/sh\necho \"entry $#\"\nexec \"$@\"\n";
    let check = json!({ "Test": ["CMD", "false"], "Interval": 1_000_000 });
    let image = image.file("/entry point", script, 0o755).entrypoint(["/entry point"]);
    image.cmd(["echo", "default"]).setting("Healthcheck", check)
}

fn with_user(image: Image) -> Image {
    image.user("1234:99").workdir("/a b").env("EMPTY", "").env("a.b", "c").volume("/v").cmd(["id"])
}

fn with_no_shell(image: Image) -> Image {
    image.without("sh").cmd([])
}

#[test]
#[ignore = "needs Docker"]
fn matches_with_an_entrypoint_and_a_failing_health_check() {
    compare(1, 8, with_entrypoint);
}

#[test]
#[ignore = "needs Docker"]
fn matches_with_a_user_a_workdir_and_a_volume() {
    compare(2, 8, with_user);
}

#[test]
#[ignore = "needs Docker"]
fn matches_with_no_shell_and_no_command() {
    compare(3, 8, with_no_shell);
}

#[test]
#[ignore = "needs Docker"]
fn a_second_boot_finds_what_dockers_does() {
    let mut keep = Sandkeep::on("docker");
    let image = load(&mut keep, with_entrypoint);
    let script = "for at in / /t /v; do echo boot >>$at/count; wc -l $at/count; done; \
                  exit $(wc -l </count)";
    let [ours, theirs] = ["ours", "theirs"].map(|name| keep.unique(name));
    let boots = |name: &str, call: &dyn Fn(&str) -> String| {
        call(&format!("run -d --name {name} --tmpfs /t -v /v {image} sh -c '{script}'"));
        let codes = ["start", "restart", "logs"].map(|verb| {
            let code = call(&format!("wait {name}"));
            call(&format!("{verb} {name}"));
            code
        });
        (codes, call(&format!("logs {name}")), call(&format!("logs --tail 2 {name}")))
    };
    let expected = boots(&theirs, &|line| docker(line));
    docker(&["rm", "-fv", &theirs]);
    assert_eq!(boots(&ours, &|line| keep.ok(line)), expected);
    assert_eq!(expected.0, ["1", "2", "3"]);
}

mod slow {
    use super::*;

    #[test]
    #[ignore = "needs Docker"]
    fn more_mixes_match() {
        for (seed, edit) in (4..).zip([with_entrypoint, with_user, with_no_shell]) {
            compare(seed, 24, edit);
        }
    }
}
