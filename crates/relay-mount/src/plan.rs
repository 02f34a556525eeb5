//! The contract between the decisions made here and whoever runs the scripts.

use std::time::Duration;

use crate::Error;

/// How many answers in a row may be unreadable before a plan gives up.
pub(crate) const UNREADABLE_LIMIT: u8 = 3;

/// The pause before asking again after an unreadable answer.
pub(crate) const RETRY_DELAY: Duration = Duration::from_millis(500);

/// What a script printed, or why it could not be run. Its exit status does not matter.
pub type Reply<'a> = Result<&'a [u8], &'a str>;

/// A series of scripts to run in a guest, each chosen from the answer to the last.
pub trait Plan {
    /// What it ends with.
    type Output;

    /// The script to begin with.
    fn first(&self) -> Exec;

    /// Takes the answer to the last script, and the time since the first one began.
    fn next(&mut self, reply: Reply<'_>, elapsed: Duration) -> Step<Self::Output>;
}

/// What a [`Plan`] wants next. The two cases are all there will be.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Step<T> {
    /// Run this, and pass its answer to [`Plan::next`].
    Run(Exec),
    /// The plan has ended.
    Done(Result<T, Error>),
}

/// A script to run with `sh`, as the same guest user each time.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Exec {
    /// POSIX shell, which holds no secret.
    pub script: String,
    /// How long to wait before running it.
    pub delay: Duration,
    /// When to give up on it.
    pub timeout: Duration,
    /// Whether to put the token in its environment, as [`TOKEN_VARIABLE`](crate::TOKEN_VARIABLE).
    pub needs_token: bool,
}

impl Exec {
    pub(crate) fn new(script: String, timeout: Duration) -> Self {
        Self { script, delay: Duration::ZERO, timeout, needs_token: false }
    }
}
