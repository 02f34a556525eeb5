//! Each command runs through us and through `docker exec`, in the same container.

use std::fs;
use std::process::{Command, Output};

use fastrand::Rng;
use testkit::Image;

use crate::support::{IMAGE, Sandkeep, wait_for};

fn start(edit: impl FnOnce(Image) -> Image) -> (Sandkeep, String) {
    let mut keep = Sandkeep::on("docker");
    let (name, tag) = (keep.unique("box"), keep.unique("image:1"));
    let image = edit(Image::busybox(&tag).cmd(["sleep", "600"])).write();
    keep.ok(&["image", "load", image.path().to_str().unwrap()]);
    keep.images.push(tag.clone());
    keep.ok(&["run", "-d", "--name", &name, &tag]);
    (keep, name)
}

/// The host's dash and the libraries that it loads, as the image's `/bin/sh`.
fn with_dash(mut image: Image) -> Image {
    let libraries = crate::support::host("ldd /bin/dash");
    for path in libraries.split_whitespace().filter(|word| word.starts_with('/')) {
        image = image.file(path, fs::read(path).unwrap(), 0o755);
    }
    image.file("/bin/sh", fs::read("/bin/dash").unwrap(), 0o755)
}

fn compare(seed: u64, edit: impl FnOnce(Image) -> Image) {
    let (keep, name) = start(edit);
    let mut random = Rng::with_seed(seed);
    let flags: [&[&str]; 7] = [
        &["-u", "nobody"],
        &["-w", "/etc"],
        &["-e", "x.y=a b"],
        &["-e", "PWD=/elsewhere"],
        &["-e", "TEXT='\"$x\n\\"],
        &["-e", "PATH=/nowhere"],
        &["-i"],
    ];
    let commands: [&[&str]; 9] = [
        &["/bin/env"],
        &["/bin/env"],
        &["/bin/id"],
        &["/bin/pwd"],
        &["/bin/cat"],
        &["/bin/printf", "%s|", "", "-x", "$HOME", "é\n"],
        &["/bin/grep", "-E", "^(SigIgn|SigBlk|PPid|Umask)", "/proc/self/status"],
        &["/bin/ls", "/proc/self/fd", "/absent"],
        &["/bin/ash", "-c", "echo out; kill -TERM $$"],
    ];
    for command in commands {
        let chosen = flags.into_iter().filter(|_| random.bool()).flatten().copied();
        let args: Vec<_> = ["exec"].into_iter().chain(chosen).chain([&*name]).collect();
        let input: Vec<u8> = (0..random.usize(..200_000)).map(|_| random.u8(..)).collect();
        fs::write(keep.path("input"), input).unwrap();
        let run = |mut program: Command| {
            program.args(&args).args(command).stdin(fs::File::open(keep.path("input")).unwrap());
            let Output { status, stdout, stderr } = program.output().unwrap();
            let mut lines: Vec<_> = stdout
                .split(|byte| *byte == b'\n')
                .map(|it| it.escape_ascii().to_string())
                .collect();
            if command == ["/bin/env"] {
                lines.sort();
            }
            (status.code(), lines, stderr.escape_ascii().to_string())
        };
        let ours = run(keep.tool(&keep.launcher[0]));
        assert_eq!(ours, run(keep.tool("docker")), "{args:?} {command:?}");
    }
}

#[test]
#[ignore = "needs Docker"]
fn matches_with_a_user_and_a_workdir() {
    compare(1, |image| image.user("1234:99").workdir("/a b").env("EMPTY", ""));
}

#[test]
#[ignore = "needs Docker"]
fn matches_under_dash_with_odd_variables() {
    compare(2, |image| with_dash(image).env("a.b", "c").env("1st", "d"));
}

#[test]
#[ignore = "needs Docker"]
fn matches_with_no_shell() {
    compare(3, |image| image.without("sh"));
}

#[test]
#[ignore = "needs Docker"]
fn a_program_that_cannot_run_is_told_of_on_stderr() {
    for (keep, name) in [start(|image| image.without("sh")), start(with_dash)] {
        for (program, code) in [("/missing", 127), ("missing", 127), ("/etc/passwd", 126)] {
            let ran = keep.run(&["exec", &name, program]);
            assert_eq!((ran.code, &*ran.stdout), (code, ""), "{ran:?}");
            assert!(ran.stderr.contains(program), "{ran:?}");
        }
        keep.fails(&["exec", "-d", &name, "/missing"], 127, "/missing");
        let words = "OCI runtime exec failed: exec: \"x\": no such file";
        assert_eq!(keep.ok(&["exec", &name, "echo", words]), words);
    }
}

#[test]
#[ignore = "needs Docker"]
fn a_terminal_takes_a_pipe_and_every_key() {
    let (keep, name) = start(|image| image);
    let ran = keep.feed(&["exec", "-it", &name, "cat"], "hi\n");
    assert_eq!((ran.code, &*ran.stdout), (0, "hi\r\nhi\r\n"));

    let mut child = keep.spawn(&["exec", "-it", &name, "od", "-An", "-tx1"]);
    let mut keys = child.stdin.take().unwrap();
    // The terminal itself would take Ctrl-Q for flow control.
    wait_for("the terminal", || keep.run(&["exec", &name, "pidof", "od"]).code == 0);
    keep.shell(&name, "stty -ixon <$(readlink /proc/$(pidof od)/fd/0)");
    std::io::Write::write_all(&mut keys, b"\x10\x11\x1e!\n").unwrap();
    drop(keys);
    let ran = crate::support::Ran::of(child);
    assert!(ran.code == 0 && ran.stdout.contains("10 11 1e 21 0a"), "{ran:?}");
}

#[test]
#[ignore = "needs Docker"]
fn a_detached_command_outlives_the_call() {
    let keep = Sandkeep::on("docker");
    let name = keep.unique("box");
    keep.ok(&format!("run -d --name {name} -e A=b {IMAGE} -- sleep 600"));
    let script = "until [ -e /go ]; do sleep 0.1; done; echo $A $PWD >/said";
    assert_eq!(keep.ok(&["exec", "-dit", "-w", "/etc", &name, "sh", "-c", script]), "");
    keep.shell(&name, "touch /go");
    wait_for("its word", || keep.shell(&name, "cat /said; true") == "b /etc");
}
