//! A sandbox from a pool: while the pool is warm, and when it is taken from faster than it refills.

use anyhow::{Result, ensure};
use futures_util::future::try_join_all;
use sandbox_core::Sandbox;

use super::journey::{WRITE_NOTES, require_notes};
use super::{Stage, unique_name};
use crate::contestants::{Contestant, RIGHTSIZE, SANDKEEP, Workload, spec};
use crate::samples::{Samples, timed, turns};

pub const WARM: &str = "take from a warm pool";
const DRAINED: &str = "take, each of 20 from a drained pool";
pub const UNPOOLED: &str = "restore with no pool";

const SIZE: usize = 4;
const BURST: u32 = 20;

pub async fn play(stage: &Stage, rounds: usize, samples: &mut Samples) -> Result<()> {
    let source = stage.rightsize.start(Workload::IDLE).await?;
    source.exec(WRITE_NOTES).await?;
    let theirs = source.checkpoint(&unique_name()).await?;
    source.remove().await?;

    let source = stage.client().start(spec(Workload::IDLE)).await?;
    source.exec(WRITE_NOTES.iter().copied()).await?.ensure_success()?;
    let pool = stage.client().pool(&source.checkpoint(unique_name()).await?, SIZE);
    source.remove().await?;

    for who in turns(rounds, &[SANDKEEP, RIGHTSIZE]) {
        // A refill must not slow the other contestant down.
        pool.warm().await?;
        if who == SANDKEEP {
            use_up(samples.time((WARM, who), pool.take()).await?).await?;
        } else {
            let copy = samples.time((UNPOOLED, who), theirs.restore()).await?;
            require_notes(&*copy).await?;
            copy.remove().await?;
        }
    }
    theirs.discard().await?;

    let take = async |count: usize| {
        let mut taken = Vec::new();
        for _ in 0..count {
            taken.push(pool.take().await?);
        }
        anyhow::Ok(taken)
    };
    pool.warm().await?;
    let spares = take(SIZE).await?;
    let (burst, time) = timed(take(BURST as usize)).await?;
    samples.add_time((DRAINED, SANDKEEP), time / BURST);
    pool.close().await;
    try_join_all(spares.into_iter().chain(burst).map(use_up)).await.map(drop)
}

async fn use_up(copy: Sandbox) -> Result<()> {
    let notes = copy.exec(["cat", "/root/notes"]).await?.stdout;
    ensure!(notes == b"seeded\n", "a pooled sandbox holds {notes:?}");
    Ok(copy.remove().await?)
}
