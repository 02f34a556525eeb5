//! Killing a command when its time is up, whether or not anyone is reading from it.

use std::pin::pin;
use std::time::Duration;

use sandbox_spec::Signal;
use tokio::time::{Instant, sleep_until, timeout_at};
use tokio_util::task::AbortOnDropHandle;

use super::ProcessControl;
use crate::Exit;

/// How long after the kill the output that was already on its way is waited for.
const DRAIN_TIME: Duration = Duration::from_secs(2);

pub(super) enum Deadline {
    None,
    Armed {
        due: Instant,
        killer: AbortOnDropHandle<Option<Exit>>,
    },
    /// The verdict is `None` if the command had ended by itself.
    Passed {
        verdict: Option<Exit>,
        drained: Instant,
    },
}

impl Deadline {
    pub(super) fn arm(limit: Option<Duration>, control: ProcessControl) -> Self {
        let Some(due) = limit.and_then(|limit| Instant::now().checked_add(limit)) else {
            return Self::None;
        };
        let killer = tokio::spawn(async move {
            sleep_until(due).await;
            match control.send(&Signal::kill()).await {
                Ok(was_running) => was_running.then_some(Exit::TimedOut { killed: true }),
                Err(error) => {
                    tracing::warn!("{error}");
                    Some(Exit::TimedOut { killed: false })
                }
            }
        });
        Self::Armed { due, killer: AbortOnDropHandle::new(killer) }
    }

    /// The result of `work`, or `None` if it is still not there a moment after the kill.
    pub(super) async fn bound<T>(&mut self, work: impl Future<Output = T>) -> Option<T> {
        let mut work = pin!(work);
        loop {
            match self {
                Self::None => return Some(work.await),
                Self::Passed { drained, .. } => return timeout_at(*drained, work).await.ok(),
                Self::Armed { killer, .. } => tokio::select! {
                    biased;
                    verdict = killer => self.pass(verdict.ok().flatten()),
                    result = &mut work => return Some(result),
                },
            }
        }
    }

    /// Whether the command timed out. Our kill ends it too, which must not pass for its own exit.
    pub(super) async fn verdict(&mut self) -> Option<Exit> {
        match std::mem::replace(self, Self::None) {
            Self::Armed { due, killer } if due <= Instant::now() => killer.await.ok().flatten(),
            Self::Passed { verdict, .. } => verdict,
            _ => None,
        }
    }

    fn pass(&mut self, verdict: Option<Exit>) {
        *self = Self::Passed { verdict, drained: Instant::now() + DRAIN_TIME };
    }
}
