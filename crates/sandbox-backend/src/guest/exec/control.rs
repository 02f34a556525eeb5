//! Signalling a command from inside the guest, for no backend can do it from outside.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use futures_util::{StreamExt, TryStreamExt};
use guest_protocol::command::hang_up;
use guest_protocol::log::last_lines;
use sandbox_spec::{Signal, User};

use super::Exec;
use crate::background::within;
use crate::guest::Guest;
use crate::{Chunk, Error, ErrorKind, Resize, Result, TerminalSize};

/// Signals or resizes a [`Process`](crate::Process) while another task reads from it.
#[derive(Clone)]
pub struct ProcessControl {
    pub(super) guest: Guest,
    pub(super) session: Option<u32>,
    pub(super) user: Option<User>,
    pub(super) resize: Option<Resize>,
    pub(super) has_ended: Arc<AtomicBool>,
}

impl ProcessControl {
    /// Signals each process in the command's session. After `KILL`, all are seen to be gone.
    pub async fn signal(&self, signal: &Signal) -> Result<()> {
        self.send(signal).await.map(drop)
    }

    /// Changes the size of the command's terminal.
    pub async fn resize(&self, size: TerminalSize) -> Result<()> {
        let none = || {
            Error::new(
                ErrorKind::Invalid,
                "the command has no terminal; ask for one with `Exec::terminal`",
            )
        };
        self.resize.as_ref().ok_or_else(none)?(size).await
    }

    /// Returns whether there was a process left to signal.
    pub(super) async fn send(&self, signal: &Signal) -> Result<bool> {
        let script = |session| self.guest.wrapper(false).signal(session, signal);
        self.run_script(signal.short_name(), script).await
    }

    pub(super) async fn hang_up(&self) -> Result<()> {
        self.run_script("HUP", hang_up).await.map(drop)
    }

    /// Returns whether the script that sends `signal` to the session printed anything.
    async fn run_script(
        &self,
        signal: &str,
        script: impl FnOnce(u32) -> Vec<String>,
    ) -> Result<bool> {
        if self.has_ended.load(Ordering::SeqCst) {
            return Ok(false);
        }
        let no_shell = || {
            Error::new(
                ErrorKind::MissingTool,
                "cannot signal a command in an image with no /bin/sh; stop the sandbox",
            )
        };
        let session = self.session.ok_or_else(no_shell)?;
        // As the command's user, who needs no capability for it.
        let script = Exec::new(script(session)).isolated(self.user.clone());
        let request = script.resolve(&self.guest.instance.record.config)?;

        // A bare channel, because a dropped `Process` would be signalled in its turn.
        let (printed, code) = within(self.guest.patience, "signalling a command", async {
            self.guest.backend.require_running(&self.guest.instance).await?;
            let (channel, _) = self.guest.open(&request).await?;
            let printed: Vec<Chunk> = channel.output.take(1024).try_collect().await?;
            Ok((printed, channel.exit.await?))
        })
        .await?;
        if code != 0 {
            let printed: Vec<u8> =
                printed.iter().flat_map(|chunk| chunk.bytes().to_vec()).collect();
            return Err(Error::new(
                ErrorKind::CommandFailed,
                format!("cannot send {signal} to the command{}", last_lines(&printed)),
            ));
        }
        Ok(printed.iter().any(|chunk| matches!(chunk, Chunk::Stdout(_))))
    }
}

impl fmt::Debug for ProcessControl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ProcessControl").field("session", &self.session).finish_non_exhaustive()
    }
}
