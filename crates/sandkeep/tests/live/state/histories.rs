//! Which checkpoint a command takes, replaces or removes.

use serde_json::json;

use crate::support::Sandkeep;

pub(super) fn belong_to_their_sandboxes(backend: &str) {
    let keep = Sandkeep::on(backend);
    let [a, b] = ["a", "b"].map(|name| keep.unique(name));
    keep.run_marked(&a, "", "good");
    keep.run_marked(&b, "", "other");
    keep.ok(&format!("checkpoint create {a} t1"));
    keep.fails(&format!("checkpoint create {b} t1"), 1, "--replace");

    keep.fails(&format!("rollback {a} --undo"), 1, "no rollback to undo");
    for turn in ["bad", "worse"] {
        keep.shell(&a, &format!("echo {turn} >/mark"));
        assert_eq!(keep.roll_back(&a, ""), "good");
    }
    assert_eq!(
        keep.json(&format!("checkpoint create {a} next --keep 3 --pin"))["removed"],
        json!([])
    );
    assert_eq!(keep.roll_back(&a, "--undo"), "worse");
    keep.fails(&format!("checkpoint create {a} next"), 1, "is pinned");
    keep.ok(&format!("checkpoint create {a} t2 --keep 1"));
    let listed = keep.json(&format!("checkpoint ls --source {a}"));
    let marks = listed.as_array().unwrap().iter().map(|it| json!([it["kind"], it["pinned"]]));
    assert_eq!(
        json!(Vec::from_iter(marks)),
        json!([["saved", true], ["undo", false], ["saved", false]])
    );

    // Another sandbox takes the name.
    keep.ok(&["rm", &a]);
    keep.run_marked(&a, "", "new");
    keep.fails(&["rollback", &a], 1, "no checkpoint was taken");
    keep.fails(&["rollback", &a, "--undo"], 1, "no rollback to undo");
    assert_eq!(keep.json(&format!("checkpoint create {a} t3 --keep 1"))["removed"], json!([]));
    assert_eq!(keep.checkpoints().len(), 4);
    for words in ["t2", "t3 --replace"] {
        let ran = keep.run(&format!("--json checkpoint create {b} {words}"));
        assert!(ran.stderr.contains("replaced the checkpoint"), "{ran:?}");
        assert_eq!(ran.json()["replaced"]["source"], *a);
    }
    keep.ok("prune --older-than 0");
    assert_eq!(keep.checkpoints(), ["next"]);
    keep.ok("checkpoint rm next");
}

pub(super) fn leave_out_imports(backend: &str) {
    let [mine, theirs] = [(); 2].map(|()| Sandkeep::on(backend));
    let (agent, file) = (mine.unique("agent"), theirs.file("turn-1.tar"));
    mine.run_marked(&agent, "--net none", "mine");
    mine.ok(&format!("checkpoint create {agent} turn-1"));
    mine.ok(&["rm", &agent]);
    theirs.run_marked(&agent, "", "theirs");
    theirs.ok(&format!("checkpoint create {agent} turn-1 -o {file}"));
    theirs.ok(&["rm", &agent]);

    let import = format!("checkpoint import {file} --net default");
    mine.fails(&import, 1, "--replace");
    mine.ok(&format!("{import} --name newer"));
    assert_eq!(mine.json(&["restore", "--name", &agent])["checkpoint"], "turn-1");
    assert_eq!(mine.json(&["inspect", &agent])["net"], "none");
    assert_eq!(mine.shell(&agent, "cat /mark"), "mine");
    mine.fails(&["rollback", &agent], 1, "no checkpoint was taken");
    assert_eq!(mine.json(&["checkpoint", "ls", "--source", &agent]), json!([]));

    mine.ok(&format!("checkpoint create {agent} own"));
    mine.fails(&format!("{import} --name own"), 1, "--replace");
    for flag in ["--replace", ""] {
        assert_eq!(mine.json(&format!("{import} {flag}"))["replaced"]["source"], *agent);
    }
}
