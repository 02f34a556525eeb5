//! Adopting what an earlier process started.

use std::fs;

use sandbox_core::{ErrorKind, Result};

use super::docker;
use crate::support::{Home, Rerun, parents_home, read, serving, succeeds, unique};

#[tokio::test]
#[ignore = "needs Docker"]
async fn processes_with_the_same_spec_and_mounts_get_one_sandbox() -> Result<()> {
    if let Some(keep) = parents_home("docker") {
        let sandbox = keep.reuse(serving().mount(keep.home().join("a"), "/mounted")).await?;
        sandbox.exec(["sh", "-c", "echo visit >>/visits"]).await?.ensure_success()?;
        return Ok(());
    }
    let home = Home::on("docker");
    for folder in ["a", "b"] {
        fs::create_dir(home.path(folder))?;
    }
    let reuse = async |folder| home.reuse(serving().mount(home.path(folder), "/mounted")).await;

    [home.child(), home.child()].into_iter().for_each(succeeds);
    let shared = reuse("a").await?;
    assert_eq!(read(&shared, "/visits").await, "visit\nvisit\n");
    assert_ne!(reuse("b").await?.name(), shared.name());

    shared.stop().await?;
    assert_eq!(read(&reuse("a").await?, "/visits").await, "visit\nvisit\n");

    docker(&["rm", "-f", shared.name().as_str()]);
    assert_eq!(
        reuse("a").await?.read_file("/visits").await.unwrap_err().kind(),
        ErrorKind::NotFound
    );
    Ok(())
}

#[tokio::test]
#[ignore = "needs Docker"]
async fn a_name_that_another_spec_holds_is_refused() -> Result<()> {
    let home = Home::on("docker");
    let named = || serving().name(unique("reuse-test"));
    let first = home.reuse(named()).await?;

    let error = home.reuse(named().env("A", "1")).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::NameTaken);
    first.exec(["true"]).await?.ensure_success().map(drop)
}
