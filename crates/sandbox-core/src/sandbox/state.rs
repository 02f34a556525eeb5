//! What a sandbox is doing, and how it ended.

use std::fmt;

use jiff::Timestamp;
use sandbox_spec::{Config, Port, SandboxName, Workload};

/// What a sandbox is doing.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum State {
    /// Its workload has not started yet.
    Starting,
    /// Its workload runs.
    Running,
    /// Its processes are frozen.
    Paused,
    /// Its workload has ended, with this exit code if that was seen.
    Exited(Option<i32>),
    /// It is waiting to be woken.
    Hibernated,
    /// The backend no longer has it.
    Missing,
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Starting => "starting",
            Self::Running => "running",
            Self::Paused => "paused",
            Self::Exited(_) => "exited",
            Self::Hibernated => "hibernated",
            Self::Missing => "missing",
        })
    }
}

/// A sandbox, as it was when it was asked.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct SandboxInfo {
    /// Its name.
    pub name: SandboxName,
    /// The name of its backend.
    pub backend: String,
    /// What it is doing.
    pub state: State,
    /// When it was made.
    pub created: Timestamp,
    /// Whether it outlives the process that made it.
    pub detached: bool,
    /// Its spec.
    pub config: Config,
    /// What it runs.
    pub workload: Workload,
    /// Its published ports, with the host ports that they got.
    pub ports: Vec<Port>,
}

/// How a stop went.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stopped {
    /// The workload's exit code, if that was seen.
    pub code: Option<i32>,
    /// Whether something had to be killed, so that recent writes may be lost.
    pub forced: bool,
}
