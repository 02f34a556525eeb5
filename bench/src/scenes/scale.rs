//! Whether the cost of each sandbox, and of each registry entry, grows with their number.

use std::fs;

use anyhow::{Result, ensure};
use futures_util::future::try_join_all;
use sandbox_core::backend::registry::Stored;
use sandbox_core::{Checkpoint, Client};

use super::{Stage, unique_name};
use crate::contestants::{Contestant, SANDKEEP, Workload, spec};
use crate::samples::{Samples, timed, turns};

pub const CROWD: [&str; 2] = ["start, each of 5 at once", "start, each of 50 at once"];
pub const LIST: [&str; 2] = ["list, each of 1,000 entries", "list, each of 10,000 entries"];
pub const LOOKUP: [&str; 2] = ["find one of 1,000 entries", "find one of 10,000 entries"];

pub async fn crowd(stage: &Stage, rounds: usize, samples: &mut Samples) -> Result<()> {
    for (measure, count) in turns(rounds, &[(CROWD[0], 5), (CROWD[1], 50)]) {
        let starts = (0..count).map(|_| stage.sandkeep.start(Workload::IDLE));
        let (sandboxes, time) = timed(try_join_all(starts)).await?;
        samples.add_time((measure, SANDKEEP), time / count);
        try_join_all(sandboxes.into_iter().map(|sandbox| sandbox.remove())).await?;
    }
    Ok(())
}

pub async fn registry(stage: &Stage, rounds: usize, samples: &mut Samples) -> Result<()> {
    let sandbox = stage.client().start(spec(Workload::IDLE)).await?;
    let model = sandbox.checkpoint(unique_name()).await?;
    sandbox.remove().await?;

    let counts = [1_000, 10_000];
    let clients = [filled(stage, &model, counts[0])?, filled(stage, &model, counts[1])?];
    for size in turns(rounds, &[0, 1]) {
        let (client, count) = (&clients[size], counts[size]);
        let (listing, time) = timed(client.checkpoints()).await?;
        ensure!(listing.items.len() == count as usize, "not listed: {:?}", listing.problems);
        samples.add_time((LIST[size], SANDKEEP), time / count);

        // The first call after a listing pays for its cold caches, so each sample is a mean.
        let lookups = async {
            for _ in 0..100 {
                client.checkpoint(format!("entry-{}", fastrand::u32(..count))).await?;
            }
            anyhow::Ok(())
        };
        samples.add_time((LOOKUP[size], SANDKEEP), timed(lookups).await?.1 / 100);
    }
    Ok(())
}

/// A client whose home holds `count` copies of a real entry, each with a name of its own.
fn filled(stage: &Stage, model: &Checkpoint, count: u32) -> Result<Client> {
    let home = stage.scratch.join(format!("registry-{count}"));
    let folder = home.join("checkpoints").join(model.namespace.as_str());
    fs::create_dir_all(&folder)?;
    let mut entry = model.clone();
    for number in 0..count {
        entry.name = format!("entry-{number}").parse()?;
        fs::write(folder.join(format!("{}.json", entry.name)), entry.encode()?)?;
    }
    Ok(Client::builder().home(home).build()?)
}
