//! A foreground `run` whose workload prints 500 MB that are not text.

use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use tokio::io::AsyncReadExt;
use tokio::process::Command;

use super::Stage;
use super::exec::DOCKER;
use crate::contestants::{IMAGE, SANDKEEP, Workload, spec};
use crate::samples::{Samples, turns};

pub const FOREGROUND: &str = "foreground run that prints 500 MB";

const BYTES: usize = 500_000_000;

pub async fn play(stage: &Stage, rounds: usize, samples: &mut Samples) -> Result<()> {
    let sandbox = stage.client().start(spec(Workload::IDLE)).await?;
    let block = sandbox.read_file("/bin/busybox").await?;
    sandbox.remove().await?;
    let copies = BYTES.div_ceil(block.len());
    let script = format!("for _ in $(seq {copies}); do cat /bin/busybox; done");

    for who in turns(rounds, &[SANDKEEP, DOCKER]) {
        let (program, words): (_, &[_]) = match who {
            SANDKEEP => (stage.program.as_os_str(), &["run", "--pull=never", IMAGE, "--"]),
            _ => (DOCKER.as_ref(), &["run", "--pull=never", "--rm", IMAGE]),
        };
        let mut command = Command::new(program);
        command.args(words).args(["sh", "-c", &script]);
        samples.time((FOREGROUND, who), require_copies(&mut command, &block, copies)).await?;
    }
    Ok(())
}

/// Runs the command, which must print exactly that many copies of `block`, and succeed.
async fn require_copies(command: &mut Command, block: &[u8], copies: usize) -> Result<()> {
    let mut child =
        command.stdin(Stdio::null()).stdout(Stdio::piped()).kill_on_drop(true).spawn()?;
    let mut stdout = child.stdout.take().context("stdout is piped")?;
    let mut printed = vec![0; block.len()];
    for copy in 0..copies {
        stdout.read_exact(&mut printed).await.with_context(|| format!("in copy {copy}"))?;
        ensure!(printed == block, "copy {copy} came out altered");
    }
    ensure!(stdout.read(&mut printed).await? == 0, "it printed more than its workload did");
    let status = child.wait().await?;
    ensure!(status.success(), "it failed ({status})");
    Ok(())
}
