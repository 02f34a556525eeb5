//! What a sandbox is doing, and how it ended.

use std::fmt;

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

/// How a stop went.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stopped {
    /// The workload's exit code, if that was seen.
    pub code: Option<i32>,
    /// Whether something had to be killed, so that recent writes may be lost.
    pub forced: bool,
}

impl Stopped {
    /// A stop from its parts.
    pub fn new(code: Option<i32>, forced: bool) -> Self {
        Self { code, forced }
    }
}

/// The workload's program exists, and cannot be run. [`Error::find`](crate::Error::find) finds it.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{reason}")]
#[non_exhaustive]
pub struct NotExecutable {
    /// What the backend said.
    pub reason: String,
}

impl NotExecutable {
    /// With the backend's reason.
    pub fn new(reason: impl Into<String>) -> Self {
        Self { reason: reason.into() }
    }
}
