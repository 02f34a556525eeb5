//! The pool of one process.

use std::collections::HashSet;
use std::sync::OnceLock;

use futures_util::FutureExt;
use futures_util::future::try_join_all;
use sandbox_core::blocking::{self, block_on};
use sandbox_core::testing::Pool;
use sandbox_core::{Client, ErrorKind, Result, State};

use super::{docker, exists};
use crate::support::{Home, Rerun, eventually, parents_home, read, serving, succeeds};

#[tokio::test]
#[ignore = "needs Docker"]
async fn hands_out_what_it_warmed_refills_and_removes_the_rest() -> Result<()> {
    let home = Home::on("docker");
    let pool = home.pool(&home.seeded(serving()).await?, 2);
    pool.warm().await?;
    let warm = home.names().await;
    assert_eq!(warm.len(), 2);

    let taken = try_join_all([pool.take(), pool.take(), pool.take()]).await?;
    let names: HashSet<_> = taken.iter().map(|it| it.name().to_string()).collect();
    assert_eq!(names.len(), 3);
    assert!(warm.iter().all(|name| names.contains(name)));
    taken[0].write_file("/data", "changed").await?;
    assert_eq!(read(&taken[1], "/data").await, "seeded");

    pool.warm().await?;
    assert_eq!(home.names().await.len(), 5);
    // This one's replacement is still being restored when the pool closes.
    drop(pool.take().await?);
    drop(pool);
    assert_eq!(HashSet::from_iter(home.names().await), names);
    Ok(())
}

#[tokio::test]
#[ignore = "needs Docker"]
async fn skips_a_sandbox_that_died_and_reports_a_restore_that_fails() -> Result<()> {
    let home = Home::on("docker");
    let seeded = home.seeded(serving()).await?;
    let pool = home.pool(&seeded, 1);
    pool.warm().await?;
    let dead = home.names().await.remove(0);
    docker(&["kill", &dead]);
    eventually("the dead one is replaced", async || {
        pool.warm().await.is_ok() && !home.names().await.contains(&dead)
    })
    .await;
    assert_eq!(pool.take().await?.inspect().await?.state, State::Running);
    pool.close().await;

    home.settle().await;
    home.remove_checkpoint(&seeded.name).await?;
    let pool = home.pool(&seeded, 2);
    assert_eq!(pool.warm().await.unwrap_err().kind(), ErrorKind::ArtifactMissing);
    assert_eq!(pool.take().await.unwrap_err().kind(), ErrorKind::ArtifactMissing);
    Ok(())
}

#[test]
#[ignore = "needs Docker"]
fn serves_plain_threads_whose_drops_wait_for_the_removal() -> Result<()> {
    let home = Home::on("docker");
    let keep = blocking::Client::from(Client::clone(&home));
    let seeded = keep.seed("", serving(), |it| Ok(it.write_file("/data", "seeded")?))?;
    let pool = keep.pool(&seeded, 1);

    let test = || {
        let sandbox = pool.take().unwrap();
        assert_eq!(sandbox.exec(["cat", "/data"]).unwrap().stdout_text(), "seeded");
        assert_eq!(sandbox.read_file("/data").unwrap(), b"seeded");
        assert_eq!(sandbox.logs().unwrap(), "serving\n");
        let name = sandbox.name().to_string();
        drop(sandbox);
        assert!(!exists("container", &name));
    };
    std::thread::scope(|scope| {
        scope.spawn(test);
        scope.spawn(test);
    });
    drop(pool);
    assert!(block_on(home.list())?.items.is_empty());
    Ok(())
}

#[test]
#[ignore = "needs Docker"]
fn one_in_a_static_outlives_each_runtime_and_goes_with_its_process() -> Result<()> {
    static POOL: OnceLock<Pool> = OnceLock::new();
    if let Some(keep) = parents_home("docker") {
        let test = async || {
            let seeded = keep.checkpoints().await?.items.remove(0);
            let pool = POOL.get_or_init(|| keep.pool(&seeded, 1));
            assert_eq!(read(&pool.take().await?, "/data").await, "seeded");
            pool.warm().await
        };
        block_on(test())?;
        block_on(test())?;
        let spare = block_on(keep.list())?.items.remove(0).name;
        return Ok(std::fs::write(keep.home().join("spare"), spare.as_str())?);
    }
    let home = Home::on("docker");
    block_on(home.seeded(serving()))?;
    succeeds(home.child());
    let spare = std::fs::read_to_string(home.path("spare"))?;
    block_on(eventually("the spare has gone", async || !exists("container", &spare)).map(Ok))
}
