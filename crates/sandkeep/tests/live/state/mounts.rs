//! A project that is mounted from the host.

use serde_json::json;

use crate::support::Sandkeep;

pub(super) fn are_neither_undone_nor_shared(backend: &str) {
    let keep = Sandkeep::on(backend);
    let [name, copy] = ["box", "copy"].map(|name| keep.unique(name));
    keep.write("app/lib/code", "");
    keep.write("other/file", "");
    keep.run_marked(&name, "-v ./app:/work -w /work", "old");
    keep.ok(&["checkpoint", "create", &name, "saved"]);
    keep.shell(&name, "rm -r lib; echo new >/mark");

    for command in [format!("rollback {name}"), format!("diff {name} saved --json")] {
        let ran = keep.run(&command);
        assert_eq!((ran.code, &*ran.stdout), (1, ""));
        assert!(ran.stderr.contains("mount at /work; --skip-mounts"), "{ran:?}");
    }
    for command in [format!("fork --disk {name} {copy}"), format!("restore saved --name {copy}")] {
        let refusal = keep.refusal(&command);
        assert!(refusal.contains(&name) && refusal.contains("--share-mounts"), "{refusal}");
    }
    assert_eq!((keep.sandboxes(), keep.artifacts().len()), (vec![name.clone()], 1));
    let changes = json!([{ "path": "/mark", "change": "changed" }]);
    assert_eq!(keep.json(&format!("diff {name} saved --skip-mounts")), changes);
    assert_eq!(keep.roll_back(&name, "--skip-mounts"), "old");

    keep.ok(&format!("restore saved --name {copy} -v ./other:/work"));
    assert_eq!(keep.shell(&copy, "ls"), "file");
    keep.ok(&["rm", &copy]);
    keep.ok(&format!("fork --disk --share-mounts {name} {copy}"));
    keep.shell(&copy, "touch shared");
    assert_eq!(keep.shell(&name, "ls"), "shared");
    keep.ok(&["rm", &copy]);

    // A copy may take over from a stopped source. Then only one of them runs at a time.
    keep.ok(&["stop", &name]);
    keep.ok(&format!("restore saved --name {copy}"));
    keep.fails(&["start", &name], 1, &format!("{copy} is running"));
    keep.ok(&["stop", &copy]);
    keep.ok(&["start", &name]);
    keep.fails(&["start", &copy], 1, &format!("{name} is running"));

    // Nothing is stopped for a boot that would fail.
    std::fs::rename(keep.path("app"), keep.path("moved")).unwrap();
    keep.fails(&["restart", &name], 1, "the source of the mount at /work");
    assert_eq!(keep.json(&["inspect", &name])["state"], "running");
}
