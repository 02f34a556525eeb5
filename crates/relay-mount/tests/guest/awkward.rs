//! Users' text stays text, and the generated shell passes shellcheck.

use std::fs;
use std::process::Command;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use relay_mount::{Find, Plan, Reason, Start};
use relaykit::Release;

use crate::rig::{Rig, Shell, losses, paths};
use crate::wrapper::{finish, spawn, wrap};

fn awkward() -> impl Strategy<Value = String> {
    let pieces = [
        "'",
        "\"",
        "\\",
        " ",
        "\n",
        "\t",
        "$(touch hit)",
        "`touch hit`",
        "$HOME",
        "%s",
        "%",
        ";",
        "&",
        "#",
        "-",
        "=",
        "[a]",
        "?",
        "é",
        "}",
        ",",
        "\\0",
        "\",\"hash\":\"",
    ];
    prop::collection::vec(prop::sample::select(pieces.to_vec()), 3..9)
        .prop_map(|pieces| pieces.concat() + "x")
}

fn whole_job(shell: Shell, release: Release, seed: u64) {
    let config = Config {
        cases: 8,
        max_shrink_iters: 8,
        rng_seed: RngSeed::Fixed(seed),
        failure_persistence: None,
        ..Config::default()
    };
    let texts = (awkward(), awkward(), awkward(), awkward());
    let outcome = TestRunner::new(config).run(&texts, |(local, remote, name, message)| {
        let mut rig = Rig::new(shell, release);
        // The binary cannot take these characters in these places.
        let local = local.replace(['\n', '\t'], "");
        let root = format!("/r{}", remote.replace(['\\', '\n', '\t'], ""));
        rig.options.dir = rig.path(&format!("w{local}"));
        rig.options.log = Some(rig.path(&format!("l{local}/{name}")));
        rig.options.state_dir = Some(rig.path(&format!("s{local}")));
        rig.options.roots = vec![root.clone()];
        rig.options.draft_folders = vec![root.clone()];
        rig.options.draft_patterns = vec![format!("d{name}*")];
        let draft = format!("{root}/d{name}.json");
        fs::write(rig.path("body"), &message).unwrap();
        fs::write(rig.path("target"), rig.local(&draft).to_str().unwrap()).unwrap();

        let wrapper = wrap(&rig, r#"mv body "$(cat target)""#).message(&message).log_tail(true);
        let (status, job, printed) = finish(&rig, &wrapper, spawn(&rig, &wrapper));
        let report = job.delivery.unwrap();
        prop_assert_eq!(status, 0);
        // The binary passes over some names. Either way, the report must agree with the server.
        let (delivered, lost) = (paths(&report.delivered), losses(&report));
        match rig.server.content(&draft) {
            Some(content) => {
                prop_assert_eq!((&content, delivered, lost), (&message, vec![&*draft], vec![]));
            }
            None => {
                prop_assert!(name.contains(['\\', '\n', '\t']), "{:?}", report);
                prop_assert_eq!((delivered, lost), (vec![], vec![(&*draft, Reason::NeverQueued)]));
            }
        }
        let line: serde_json::Value =
            serde_json::from_str(printed.lines().nth(1).unwrap()).unwrap();
        prop_assert_eq!(&line["message"], &message);
        prop_assert!(printed.contains("\nrelayfile-mount: "));
        prop_assert!(!fs::exists(rig.path("hit")).unwrap());
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn under_dash() {
    whole_job(Shell::Dash, Release::CURRENT, 1);
}

#[test]
fn under_busybox() {
    whole_job(Shell::Busybox, Release::CURRENT, 2);
}

#[test]
fn generated_scripts_pass_shellcheck() {
    let rig = Rig::new(Shell::Dash, Release::CURRENT);
    let start = Start::new(&rig.mount(), 1).first().script;
    let (assignment, _) = start.rsplit_once("eval ").unwrap();
    let program =
        rig.shell(&format!("{assignment}printf %s \"$sk_program\"")).output().unwrap().stdout;
    let scripts = [
        format!("sk_program=\n{}", String::from_utf8(program).unwrap()),
        Find::new(None, 1).unwrap().first().script,
        wrap(&rig, "true").script(),
    ];
    for script in scripts {
        // Joined to its settings, a script has no excuse for a variable that is never set.
        let lines = script.lines().filter(|line| !line.contains("# shellcheck shell="));
        fs::write(rig.path("script"), lines.collect::<Vec<_>>().join("\n")).unwrap();
        // SC2016 and SC1003 are about quoted text that looks like code, which here it is.
        let arguments = ["--shell=sh", "--exclude=SC2016,SC1003,SC2034", &rig.path("script")];
        let output = Command::new("shellcheck")
            .args(arguments)
            .output()
            .expect("this test needs shellcheck");
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
    }
}
