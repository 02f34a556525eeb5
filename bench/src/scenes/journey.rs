//! A sandbox's life: start, exec, checkpoint, restore and remove.

use std::net::SocketAddr;

use anyhow::{Result, ensure};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::{Stage, unique_name};
use crate::contestants::{BARE, BARE_AGAIN, Contestant, Running, Testcontainers, Workload};
use crate::samples::{Samples, turns};

pub const START: &str = "start";
pub const EXEC: &str = "exec";
pub const CHECKPOINT: &str = "checkpoint";
pub const RESTORE: &str = "restore";
const REMOVE: &str = "remove";
pub const PORT: &str = "start until a port answers";
pub const PUBLISHED: &str = "start with a port";
pub const STUBBORN: &str = "remove, SIGTERM ignored";

pub const WRITE_NOTES: &[&str] = &["sh", "-c", "echo seeded >/root/notes"];

pub async fn require_notes(copy: &dyn Running) -> Result<()> {
    let notes = copy.exec(&["cat", "/root/notes"]).await?;
    ensure!(notes.trim_end() == "seeded", "a restored sandbox holds {notes:?}");
    Ok(())
}

pub async fn checkpoint_and_restore(
    stage: &Stage,
    rounds: usize,
    samples: &mut Samples,
) -> Result<()> {
    let [bare, again] = &stage.bare()?;
    let entrants: [&dyn Contestant; _] =
        [bare, again, &stage.rightsize, &Testcontainers, &stage.sandkeep];
    for entrant in turns(rounds, &entrants) {
        let who = entrant.name();
        let source = samples.time((START, who), entrant.start(Workload::IDLE)).await?;
        samples.time((EXEC, who), source.exec(WRITE_NOTES)).await?;
        if entrant.has_checkpoints() {
            let saved = samples.time((CHECKPOINT, who), source.checkpoint(&unique_name())).await?;
            let copy = samples.time((RESTORE, who), saved.restore()).await?;
            require_notes(&*copy).await?;
            copy.remove().await?;
            saved.discard().await?;
        }
        samples.time((REMOVE, who), source.remove()).await?;
    }
    Ok(())
}

pub async fn until_port_answers(stage: &Stage, rounds: usize, samples: &mut Samples) -> Result<()> {
    let [bare, again] = &stage.bare()?;
    let entrants: [&dyn Contestant; _] = [bare, again, &stage.rightsize, &stage.sandkeep];
    for entrant in turns(rounds, &entrants) {
        let waits = ![BARE, BARE_AGAIN].contains(&entrant.name());
        let key = (if waits { PORT } else { PUBLISHED }, entrant.name());
        let server = samples.time(key, entrant.start(Workload::SERVER)).await?;
        let address = server.ready_address();
        ensure!(address.is_some() == waits, "{} gave the address {address:?}", entrant.name());
        if let Some(address) = address {
            require_http(address).await?;
        }
        server.remove().await?;
    }
    Ok(())
}

/// One try: the start has said that the port is ready.
async fn require_http(address: SocketAddr) -> Result<()> {
    let mut stream = TcpStream::connect(address).await?;
    stream.write_all(b"GET / HTTP/1.0\r\n\r\n").await?;
    let mut reply = String::new();
    stream.read_to_string(&mut reply).await?;
    ensure!(reply.starts_with("HTTP/"), "a port that was called ready replied {reply:?}");
    Ok(())
}

pub async fn remove_stubborn(stage: &Stage, rounds: usize, samples: &mut Samples) -> Result<()> {
    let [bare, again] = &stage.bare()?;
    let entrants: [&dyn Contestant; _] =
        [bare, again, &stage.rightsize, &Testcontainers, &stage.sandkeep];
    for entrant in turns(rounds, &entrants) {
        let sandbox = entrant.start(Workload::STUBBORN).await?;
        samples.time((STUBBORN, entrant.name()), sandbox.remove()).await?;
    }
    Ok(())
}
