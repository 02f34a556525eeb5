//! A stack's checkpoint, and its binds.

use serde_json::json;
use testkit::Image;

use crate::stacks::with_compose;
use crate::support::Sandkeep;

/// Two services that share `./files` at `guest`, of an image with a volume at `/data`.
fn stack_with_a_bind_at(guest: &str) -> Sandkeep {
    let mut keep = with_compose("");
    let image = keep.image();
    keep.images.push(image.clone());
    let archive = Image::busybox(&image).volume("/data").cmd(["sleep", "600"]).write();
    keep.ok(&["image", "load", archive.path().to_str().unwrap()]);
    let service = json!({ "image": image, "init": true, "volumes": [format!("./files:{guest}")] });
    keep.write(
        "compose.yaml",
        &json!({ "services": { "db": service, "backup": service } }).to_string(),
    );
    keep.write("files/row", "");
    keep
}

#[test]
#[ignore = "needs Docker"]
fn its_parts_are_neither_history_nor_replaceable() {
    let keep = stack_with_a_bind_at("/app");
    let [shop, copy] = ["shop", "copy"].map(|name| keep.unique(name));
    let (db, copys_db) = (format!("{shop}-db"), format!("{copy}-db"));
    keep.ok(&["stack", "up", "--name", &shop]);
    keep.mark(&db, "filled");
    let saved = keep.json(&["stack", "checkpoint", &shop, "filled"]);
    let part = saved["services"][1]["name"].as_str().unwrap();

    keep.mark(&db, "later");
    keep.fails(&["rollback", &db], 1, "no checkpoint was taken");
    let taken = keep.json(&format!("checkpoint create {db} t --keep 1 -o t.tar"));
    assert_eq!(taken["removed"], json!([]));
    for command in [format!("create {db} {part}"), format!("import t.tar --name {part}")] {
        keep.fails(&format!("checkpoint {command} --replace"), 1, "part of a stack's checkpoint");
    }
    // A whole newer set, by its names alone.
    for service in ["db", "backup"] {
        keep.ok(&format!("checkpoint create {shop}-{service} {service} -o part.tar"));
        keep.ok(&format!("checkpoint import part.tar --name filled.ffffffff.{service}"));
    }
    keep.ok(&["stack", "restore", "filled", "--name", &copy]);
    assert_eq!(keep.shell(&copys_db, "cat /data/mark"), "filled");

    keep.fails(&["stack", "checkpoint", &copy, "filled"], 1, "--replace");
    for words in [format!("{shop} filled"), format!("{copy} filled --replace")] {
        assert_eq!(keep.json(&format!("stack checkpoint {words}"))["replaced"], true);
    }
}

#[test]
#[ignore = "needs Docker"]
fn two_stacks_never_keep_their_data_in_one_folder() {
    let keep = stack_with_a_bind_at("/data");
    let [shop, copy] = ["shop", "copy"].map(|name| keep.unique(name));
    keep.ok(&["stack", "up", "--name", &shop]);
    keep.ok(&["stack", "checkpoint", &shop, "filled"]);
    for command in ["restore filled", "up"] {
        keep.fails(&format!("stack {command} --name {copy}"), 1, "two servers would share");
    }
    assert_eq!(keep.sandboxes().len(), 2);

    keep.ok(&format!("stop {shop}-db {shop}-backup"));
    keep.ok(&["stack", "restore", "filled", "--name", &copy]);
    keep.fails(&format!("start {shop}-db"), 1, "is running, and writes to");
}
