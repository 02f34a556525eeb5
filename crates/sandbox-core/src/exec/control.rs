//! Signalling a command from inside the guest, for no backend can do it from outside.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use futures_util::{StreamExt, TryStreamExt};
use sandbox_spec::{GuestPath, Signal, User};

use super::{Chunk, TerminalSize, last_lines};
use crate::backend::Resize;
use crate::background::within;
use crate::guest::{Guest, SIGNAL, script, wrapper};
use crate::{Error, ErrorKind, Result};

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
        if self.has_ended.load(Ordering::SeqCst) {
            return Ok(false);
        }
        let no_shell = || {
            Error::new(
                ErrorKind::MissingTool,
                "cannot signal a command in an image with no /bin/sh; stop the sandbox",
            )
        };
        let session = self.session.ok_or_else(no_shell)?.to_string();
        let spared = if wrapper::stays(self.guest.backend.capabilities()) { &session } else { "" };
        // As the command's user, who needs no capability for it.
        let script = script(SIGNAL, &[&session, signal.short_name(), spared])
            .internal(self.user.clone(), Some(GuestPath::root()));
        let request = script.resolve(&self.guest.instance.record.config)?;

        // A bare channel, because a dropped `Process` would be signalled in its turn.
        let (said, code) = within(self.guest.patience, "signalling a command", async {
            self.guest.backend.require_running(&self.guest.instance).await?;
            let (channel, _) = self.guest.open(&request).await?;
            let said: Vec<Chunk> = channel.output.take(1024).try_collect().await?;
            Ok((said, channel.exit.await?))
        })
        .await?;
        if code != 0 {
            let said: Vec<u8> = said.iter().flat_map(|chunk| chunk.bytes().to_vec()).collect();
            return Err(Error::new(
                ErrorKind::CommandFailed,
                format!("cannot send {signal} to the command{}", last_lines(&said)),
            ));
        }
        Ok(said.iter().any(|chunk| matches!(chunk, Chunk::Stdout(_))))
    }
}

impl fmt::Debug for ProcessControl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ProcessControl").field("session", &self.session).finish_non_exhaustive()
    }
}
