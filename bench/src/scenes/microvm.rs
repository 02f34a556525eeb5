//! The checkpoint-and-restore journey on msb: its time, and the msb calls of each step.

use std::collections::HashSet;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, Result};

use super::journey::{WRITE_NOTES, require_notes};
use super::{Stage, unique_name};
use crate::contestants::{Contestant, Workload};
use crate::samples::{Samples, timed, turns};

/// The two measures of a step.
pub struct Step {
    time: &'static str,
    pub calls: &'static str,
}

pub const START: Step = Step { time: "start", calls: "msb calls to start" };
pub const EXEC: Step = Step { time: "exec", calls: "msb calls to exec" };
pub const CHECKPOINT: Step = Step { time: "checkpoint", calls: "msb calls to checkpoint" };
pub const RESTORE: Step = Step { time: "restore", calls: "msb calls to restore" };
pub const POLLS: &str = "msb calls repeated within a step";
pub const JOURNEY: &str = "all four steps";

/// Puts a shim between the command and msb.
pub fn count_calls(command: &mut Command, scratch: &Path) -> Result<()> {
    let shim = scratch.join("msb");
    fs::write(&shim, include_str!("count-calls.sh"))?;
    fs::set_permissions(&shim, fs::Permissions::from_mode(0o755))?;
    let real = env::var_os("MSB_PATH").context("set MSB_PATH to the msb program")?;
    command.env("SANDKEEP_BENCH_MSB", real).env("MSB_PATH", shim);
    Ok(())
}

pub async fn play(stage: &Stage, rounds: usize, samples: &mut Samples) -> Result<()> {
    let entrants: [&dyn Contestant; _] = [&stage.sandkeep, &stage.rightsize];
    for entrant in turns(rounds, &entrants) {
        let (who, log) = (entrant.name(), stage.scratch.join("calls"));
        let mut meter = Meter { who, log, samples, total: Duration::ZERO, polls: 0 };
        let source = meter.step(START, entrant.start(Workload::SMALL_VM)).await?;
        meter.step(EXEC, source.exec(WRITE_NOTES)).await?;
        let saved = meter.step(CHECKPOINT, source.checkpoint(&unique_name())).await?;
        source.remove().await?;
        let copy = meter.step(RESTORE, saved.restore()).await?;
        meter.samples.add_time((JOURNEY, who), meter.total);
        meter.samples.add((POLLS, who), meter.polls as f64);
        require_notes(&*copy).await?;
        copy.remove().await?;
        saved.discard().await?;
    }
    Ok(())
}

struct Meter<'a> {
    who: &'static str,
    log: PathBuf,
    samples: &'a mut Samples,
    total: Duration,
    polls: usize,
}

impl Meter<'_> {
    async fn step<T>(&mut self, step: Step, work: impl Future<Output = Result<T>>) -> Result<T> {
        let who = self.who;
        fs::write(&self.log, "")?;
        let (value, time) = timed(work).await.with_context(|| format!("{who}: {}", step.time))?;
        let log = fs::read_to_string(&self.log)?;
        let calls: Vec<_> = log.split_terminator('\0').collect();
        let verbs: Vec<_> = calls.iter().filter_map(|call| call.split(' ').next()).collect();
        eprintln!("  {who}: {} took {time:.1?}: {}", step.time, verbs.join(", "));

        self.samples.add_time((step.time, who), time);
        self.samples.add((step.calls, who), calls.len() as f64);
        self.total += time;
        self.polls += calls.len() - calls.iter().collect::<HashSet<_>>().len();
        Ok(value)
    }
}
