//! The workload's output.

use guest_protocol::log::last_lines;
use sandbox_backend::background::within;
use sandbox_backend::last_lines_of;

use super::SandboxHandle;
use crate::{Error, Logs, Result};

impl SandboxHandle {
    /// What the workload has printed so far.
    pub async fn logs(&self) -> Result<Logs> {
        self.backend.logs(&self.instance(), false).await
    }

    /// What the workload has printed, and all that it prints until it ends.
    pub async fn follow_logs(&self) -> Result<Logs> {
        self.backend.logs(&self.instance(), true).await
    }

    /// The last `lines` that the workload has printed, and with `follow` all that comes after.
    pub async fn last_logs(&self, lines: usize, follow: bool) -> Result<Logs> {
        let instance = self.instance();
        match self.backend.extras().streams {
            Some(streams) => streams.last_logs(&instance, lines, follow).await,
            None => {
                last_lines_of(|follow| self.backend.logs(&instance, follow), lines, follow).await
            }
        }
    }

    pub(super) async fn with_log_tail(&self, error: Error) -> Error {
        let tail = within(self.home.timeouts.call, "reading the log", async {
            self.logs().await?.last_bytes(4096).await
        });
        match tail.await {
            Ok(tail) if !tail.is_empty() => {
                error.noting(format_args!("its log ends:{}", last_lines(&tail)))
            }
            _ => error,
        }
    }
}
