//! What the real msb can show without a boot: disk snapshots, ours and rightsize's.

use std::{env, fs};

use serde_json::json;
use testkit::Image;

use crate::fixtures::rightsize_archive;
use crate::support::{Sandkeep, stdout_of};

#[test]
#[ignore = "needs msb"]
fn rightsizes_snapshots_are_copied_and_left_alone() {
    let (here, there) = (Sandkeep::isolated("msb"), Sandkeep::isolated("msb"));
    let msb = |keep: &Sandkeep, args: &[&str]| {
        let mut command = keep.tool(env::var_os("MSB_PATH").unwrap_or("msb".into()));
        command.args(args);
        command
    };
    let load = |keep: &Sandkeep, image: Image| {
        keep.ok(&["image", "load", image.write().path().to_str().unwrap()]);
    };
    load(&here, Image::busybox("theirs:1"));
    // No guest boots in 1 MiB, but this leaves a stopped machine with a disk all the same.
    msb(&here, &["create", "--name", "theirs", "--pull", "never", "-m", "1M", "theirs:1"])
        .output()
        .unwrap();
    let said =
        stdout_of(&mut msb(&here, &["snapshot", "create", "seeded", "--from-sandbox", "theirs"]));
    let snapshot = said.lines().last().unwrap();
    stdout_of(&mut msb(&here, &["rm", "--force", "theirs"]));
    stdout_of(&mut msb(&here, &["snapshot", "save", snapshot, &here.file("artifact")]));

    let spec = json!({ "env": {}, "command": null, "exposedPorts": [], "memoryLimitMb": 128 });
    let mut entry = json!({ "name": "seeded", "ref": snapshot, "backend": "microsandbox", "createdIso": "2020-01-01T00:00:00Z", "spec": spec });
    assert!(here.refusal(&["restore", &rightsize_archive(&here, &entry)]).contains("no command"));
    entry["spec"]["capturedCmdline"] = json!(["sleep", "77"]);
    fs::write(here.file("seeded.json"), entry.to_string()).unwrap();
    for file in [&rightsize_archive(&here, &entry), "seeded.json"] {
        assert_eq!(here.json(&["checkpoint", "import", file])["image"], "theirs:1");
        here.assert_tidy();
    }

    let shared = ["home", "-mindepth", "1", "-perm", "/077"];
    assert_eq!(stdout_of(here.tool("find").args(shared)), "");

    // Our export brings the image, and must not take the name from another.
    let file = there.file("ours.tar");
    here.ok(&["checkpoint", "export", "seeded", &file]);
    load(&there, Image::busybox("theirs:1").file("/other", "", 0o644));
    assert!(there.refusal(&["checkpoint", "import", &file]).contains("different content"));
    there.assert_tidy();
    let fresh = Sandkeep::isolated("msb");
    let imported = fresh.json(&["checkpoint", "import", &file]);
    assert!(imported["notes"][0].as_str().unwrap().contains("msb pull --force theirs:1"));

    here.clear();
    here.assert_tidy();
    assert!(fs::exists(format!("{snapshot}/snapshot.json")).unwrap());
}
