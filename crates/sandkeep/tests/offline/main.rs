//! The command line where no backend is real.

#[path = "../support/mod.rs"]
mod support;

use std::fs;

use serde_json::{Value, json};
use support::{Ran, Sandkeep};

fn without_backends() -> Sandkeep {
    let mut keep = Sandkeep::on("");
    let absent = keep.path("absent");
    keep.set("MSB_PATH", &absent).set("DOCKER_HOST", format!("unix://{}", absent.display()));
    keep
}

fn with_scripted_msb() -> Sandkeep {
    let mut keep = without_backends();
    let home = keep.path("");
    keep.set("MSB_PATH", concat!(env!("CARGO_MANIFEST_DIR"), "/tests/offline/msb.sh"))
        .set("MSB_HOME", home);
    keep
}

fn explained(input: impl AsRef<[u8]>) -> Value {
    let ran = without_backends().feed("explain --json", input);
    assert_eq!(ran.code, 0, "{ran:?}");
    serde_json::from_str(&ran.stdout).unwrap()
}

#[test]
fn explain_reads_a_file_however_it_was_saved() {
    let clean = "error: invalid config: restore requires destination bindings for: mount /ws, mount /données; provide a mount\n";
    let expected = explained(clean);
    assert_eq!(
        (&expected["kind"], &expected["transient"]),
        (&json!("missing-bindings"), &json!(false))
    );
    assert_eq!(expected["paths"], json!(["/ws", "/données"]));
    assert_eq!(explained(format!("\u{feff}\r\n\r\n{}\r\n", clean.replace('\n', "\r\n"))), expected);
    assert_eq!(explained(format!("{}{clean}", "noise\n".repeat(400_000))), expected);

    let utf16: Vec<u8> = clean.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert!(explained(utf16)["advice"].as_str().unwrap().contains("save it as UTF-8"));
    assert_eq!(explained("")["kind"], "unknown");
}

#[test]
fn with_no_backend_each_verb_says_how_to_get_one() {
    let keep = without_backends();
    let doctor = keep.run("doctor");
    assert!(
        doctor.code == 1
            && doctor.stdout.contains("set MSB_PATH")
            && doctor.stdout.contains("set DOCKER_HOST"),
        "{doctor:?}"
    );
    keep.fails("run alpine", 125, "no backend can start a sandbox here");
    assert_eq!((keep.json("ls"), keep.json("checkpoint ls")), (json!([]), json!([])));
    keep.ok("checkpoint rm absent");
    keep.ok("rm -f absent");
}

#[test]
fn exit_codes_tell_whose_failure_it_was() {
    let keep = without_backends();
    keep.fails("exec absent -- true", 125, "there is no sandbox absent");
    keep.fails("run -m 512 alpine", 125, "such as 512M");
    keep.fails("run --bogus alpine", 125, "--bogus");
    keep.fails("run --net default --allow a.test:1 alpine", 125, "conflicts");
    keep.fails("rm absent", 1, "there is no sandbox absent");
    keep.fails("restore --name absent", 1, "no checkpoint was taken from absent");
    keep.fails("stop ../x", 2, "invalid sandbox name");
    keep.fails("cp a b", 2, "NAME:/path");
    assert!(!keep.run("run --secret KEY=hunter2@a.test alpine").stderr.contains("hunter2"));
}

#[test]
fn eight_processes_start_while_msbs_database_is_busy() {
    let keep = with_scripted_msb();
    let starts: Vec<_> = (0..8)
        .map(|index| keep.command(&format!("run -d --name box-{index} alpine")).spawn().unwrap())
        .collect();
    for ran in starts.into_iter().map(Ran::of) {
        assert_eq!((ran.code, ran.stderr.matches("retrying").count()), (0, 2), "{ran:?}");
    }
    assert_eq!(keep.json("ls").as_array().unwrap().len(), 8);
}

#[test]
fn flags_reach_the_spec() {
    let mut keep = with_scripted_msb();
    fs::write(
        keep.path("vars"),
        "\u{feff}# note\r\nA=file\r\n\r\nB=ü =\r\nINHERITED\r\nUNSET_HERE\r\n",
    )
    .unwrap();
    keep.set("INHERITED", "host");
    keep.ok("run -d --name box --env-file vars -e A=flag -l team=a -w /work -u 1:2 -m 1G --cpus 2 --tmpfs /tmp:8M \
             --allow 10.0.0.0/8:443 --on-boot first --on-boot second --entrypoint init alpine -- -x --json");
    let mut inspected = keep.json("inspect box");
    inspected["created"].take();
    insta::assert_snapshot!(format!("{inspected:#}"));

    fs::write(keep.path("vars"), b"A=1\nB=\xff\n").unwrap();
    keep.fails("run --env-file vars alpine", 125, "vars: line 2: the text is not UTF-8");
}

#[test]
fn each_verb_has_help_with_an_example() {
    fn check(keep: &Sandkeep, verb: &str) {
        let help = keep.ok(&format!("{verb} --help"));
        let verbs = help
            .lines()
            .skip_while(|line| *line != "Commands:")
            .skip(1)
            .take_while(|line| !line.is_empty());
        let verbs: Vec<_> = verbs
            .filter_map(|line| line.split_whitespace().next())
            .filter(|name| *name != "help")
            .collect();
        assert!(!verbs.is_empty() || help.contains("Example"), "`{verb} --help` has no example");
        verbs.iter().for_each(|inner| check(keep, &format!("{verb} {inner}")));
    }
    let keep = without_backends();
    check(&keep, "");
    assert!(keep.ok("completions bash").contains("hibernate"));
}
