//! Telling a resumed guest from one that booted cold.

use std::fmt;

/// What a guest showed of its memory and of the processes that were started in it.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Evidence {
    /// The text of a file that lives only in guest memory; empty if it was not there.
    pub marker: String,
    /// The workload and the background on-boot commands that were running.
    pub processes: Vec<Process>,
}

/// A guest process. A pid alone says little, for each boot hands out the same ones.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Process {
    /// Its pid in the guest.
    pub pid: u32,
    /// When it started, in the guest's clock ticks.
    pub started: u64,
}

impl Process {
    /// A process from its parts.
    pub fn new(pid: u32, started: u64) -> Self {
        Self { pid, started }
    }
}

/// How a sandbox came back.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    /// Its processes went on from where they were.
    Resumed,
    /// It booted, and its workload started anew.
    ColdBooted,
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Resumed => "resumed",
            Self::ColdBooted => "cold-booted",
        })
    }
}

/// The marker and the processes tell different stories, so neither outcome can be claimed.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Mismatch {
    /// The memory came back without this process.
    #[error("the guest's memory came back, but its process {0} did not")]
    ProcessLost(u32),
    /// This process is there, and the memory is not.
    #[error("the guest's process {0} came back, but the marker in its memory did not")]
    MarkerLost(u32),
}

impl Evidence {
    /// Evidence from its parts.
    pub fn new(marker: impl Into<String>, processes: Vec<Process>) -> Self {
        Self { marker: marker.into(), processes }
    }

    /// Like [`Evidence::judge`], for CRIU: it restores a process's pid, but not its start time.
    pub fn judge_by_pid(&self, now: &Self) -> Result<Outcome, Mismatch> {
        let undated = |seen: &Self| {
            Self::new(
                &seen.marker,
                seen.processes.iter().map(|process| Process::new(process.pid, 0)).collect(),
            )
        };
        // Each boot hands out the same pids, so without the marker they show nothing.
        if self.marker == now.marker { undated(self).judge(&undated(now)) } else { self.judge(now) }
    }

    /// Compares what was seen before the capture, `self`, with what is seen now.
    pub fn judge(&self, now: &Self) -> Result<Outcome, Mismatch> {
        let mut before = self.processes.iter();
        if !self.marker.is_empty() && self.marker == now.marker {
            let lost = before.find(|process| !now.processes.contains(process));
            lost.map_or(Ok(Outcome::Resumed), |process| Err(Mismatch::ProcessLost(process.pid)))
        } else {
            let kept = before.find(|process| now.processes.contains(process));
            kept.map_or(Ok(Outcome::ColdBooted), |process| Err(Mismatch::MarkerLost(process.pid)))
        }
    }
}
