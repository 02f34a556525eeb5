//! What a test that panics prints about its sandbox.

use sandbox_core::{Result, blocking};

use crate::support::{Home, Rerun, parents_home, serving};

/// The report must be in the output that the test harness captured.
fn check_failed_child(state: &str) {
    let home = Home::on("docker");
    let output = home.child().wait_with_output().unwrap();
    let text = String::from_utf8_lossy(&output.stdout);
    for part in
        ["1 failed", "image: busybox:lab", "port:  80/tcp at 127.0.0.1:", state, "| serving"]
    {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
    assert!(blocking::block_on(home.list()).unwrap().items.is_empty());
}

#[test]
#[ignore = "needs Docker"]
fn a_plain_test_that_panics_shows_its_sandbox() -> Result<()> {
    if let Some(keep) = parents_home("docker") {
        let _sandbox = blocking::Client::from(keep).start(serving().port(80))?;
        panic!("as planned");
    }
    check_failed_child("state: running");
    Ok(())
}

#[test]
#[ignore = "needs Docker"]
fn an_async_test_that_panics_shows_its_sandbox() -> Result<()> {
    if let Some(keep) = parents_home("docker") {
        return blocking::block_on(async {
            let script = "trap 'exit 3' TERM; echo serving; sleep 600 & wait";
            let spec = serving().command(["sh", "-c", script]).port(80);
            let sandbox = keep.start(spec).await?;
            sandbox.stop().await?;
            panic!("as planned");
        });
    }
    check_failed_child("state: exited with 3");
    Ok(())
}
