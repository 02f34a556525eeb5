//! A checkpoint whose process is killed while the engine works on it.

use std::sync::{Mutex, mpsc};

use crate::engines::proxy;
use crate::support::{Sandkeep, docker, wait_for};

#[test]
#[ignore = "needs Docker"]
fn the_sandbox_thaws_by_itself_and_a_later_prune_finds_the_image() {
    let mut keep = Sandkeep::on("docker");
    let (held, commits) = mpsc::channel();
    let held = Mutex::new(held);
    proxy::put_before(&mut keep, move |request| match request.line.contains("/commit?") {
        true => held.lock().unwrap().send(request).unwrap(),
        false => request.pass(),
    });
    let name = keep.ok("run -d --net none busybox:lab -- sleep 600");
    let state = || docker(&["inspect", "-f", "{{.State.Status}}", &name]);

    let mut child = keep.spawn(&["checkpoint", "create", &name, "saved"]);
    let commit = commits.recv().unwrap();
    assert_eq!(state(), "paused");
    child.kill().and_then(|()| child.wait()).unwrap();
    wait_for("the thaw", || state() == "running");

    let image = format!("sandkeep-checkpoint:{}", keep.artifacts()[0]);
    keep.ok("prune");
    keep.assert_tidy();
    commit.rewrite(|reply| reply);
    assert_ne!(docker(&["images", "-q", &image]), "");
    keep.ok("prune");
    assert_eq!(docker(&["images", "-q", &image]), "");
}
