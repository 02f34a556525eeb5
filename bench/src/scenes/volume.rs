//! A restore of a checkpoint with much data in a volume, beside one whose volume is empty.

use anyhow::Result;
use sandbox_core::{Checkpoint, Client, PullPolicy, Sandbox, Spec};
use testkit::Image;
use tokio::process::Command;

use super::{Stage, read, unique_name};
use crate::contestants::SANDKEEP;
use crate::samples::{Samples, turns};

/// An amount of data, and the names of the two measures that are compared for it.
#[derive(Clone, Copy)]
pub struct Load {
    megabytes: u32,
    pub filled: &'static str,
    pub empty: &'static str,
}

pub const MEDIUM: Load = Load {
    megabytes: 300,
    filled: "restore, 300 MB in a volume",
    empty: "restore, empty volume (beside 300 MB)",
};
pub const LARGE: Load = Load {
    megabytes: 3000,
    filled: "restore, 3 GB in a volume",
    empty: "restore, empty volume (beside 3 GB)",
};

/// Random files of 10 MB, which no engine can compress. The root's own file is always in the list.
const FILL: &str = r#"for n in $(seq "$1"); do head -c 10000000 /dev/urandom >"/data/$n"; done
    find /etc/passwd /data -type f | xargs md5sum >/sums"#;
const CHECK_ALL: &str = "md5sum -cs /sums";
/// Reading every byte in every round would take far longer than the restores.
const CHECK_SAMPLE: &str = r#"[ "$(find /data -type f -size 10000000c | wc -l)" = "$1" ]
    tail -n 1 /sums | md5sum -cs"#;

pub async fn play(load: Load, stage: &Stage, rounds: usize, samples: &mut Samples) -> Result<()> {
    let image = Image::busybox(&format!("{}:1", unique_name())).volume("/data");
    let archive = image.clone().cmd(["sleep", "3600"]).write();
    read(Command::new("docker").args(["load", "-i"]).arg(archive.path())).await?;
    let played = compare(load, stage.client(), image.tag(), rounds, samples).await;
    played.and(read(Command::new("docker").args(["rmi", "-f", image.tag()])).await.map(drop))
}

async fn compare(
    load: Load,
    keep: &Client,
    image: &str,
    rounds: usize,
    samples: &mut Samples,
) -> Result<()> {
    let files = load.megabytes / 10;
    let (empty, filled) = (save(keep, image, 0).await?, save(keep, image, files).await?);
    // Or the first restores would compete with the disk's writing of the checkpoint.
    read(&mut Command::new("sync")).await?;

    let entrants = [(load.empty, &empty, 0), (load.filled, &filled, files)];
    for (turn, (measure, checkpoint, files)) in turns(rounds, &entrants).into_iter().enumerate() {
        let copy = samples.time((measure, SANDKEEP), keep.restore(checkpoint)).await?;
        let is_last_round = turn / entrants.len() + 1 == rounds;
        shell(&copy, if is_last_round { CHECK_ALL } else { CHECK_SAMPLE }, files).await?;
        copy.remove().await?;
    }
    for checkpoint in [empty, filled] {
        keep.remove_checkpoint(&checkpoint.name).await?;
    }
    Ok(())
}

async fn save(keep: &Client, image: &str, files: u32) -> Result<Checkpoint> {
    let source = keep.start(Spec::new(image).pull(PullPolicy::Never)).await?;
    shell(&source, FILL, files).await?;
    let checkpoint = source.checkpoint(unique_name()).await?;
    source.remove().await?;
    Ok(checkpoint)
}

async fn shell(sandbox: &Sandbox, script: &str, files: u32) -> Result<()> {
    sandbox.exec(["sh", "-ec", script, "sh", &files.to_string()]).await?.ensure_success()?;
    Ok(())
}
