//! Using a shell that stays open.

use super::block_on;
use crate::Result;
use crate::job::{Run, Script};

/// A blocking [`crate::session::Session`]. Clones share it, and it closes when the last is dropped.
#[derive(Debug, Clone)]
pub struct Session(pub(super) crate::session::Session);

impl Session {
    /// Runs a script, after those that were given before it.
    pub fn run(&self, script: impl Into<Script>) -> Result<Run> {
        block_on(self.0.run(script))
    }

    /// Ends the shell, the script that it is running, and its background processes.
    pub fn close(self) -> Result<()> {
        block_on(async {
            self.0.close().await;
            Ok(())
        })
    }
}
