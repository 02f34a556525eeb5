//! Using a sandbox.

use std::net::SocketAddr;

use sandbox_spec::SandboxName;

use super::block_on;
use crate::{Checkpoint, Exec, Output, Result};

/// A blocking [`crate::Sandbox`]. A drop that removes it returns once it is gone.
#[derive(Debug)]
pub struct Sandbox(crate::Sandbox);

impl From<crate::Sandbox> for Sandbox {
    fn from(sandbox: crate::Sandbox) -> Self {
        Self(sandbox)
    }
}

impl Sandbox {
    /// The async handle, for [`block_on`].
    pub fn as_async(&self) -> &crate::Sandbox {
        &self.0
    }

    /// Its name.
    pub fn name(&self) -> &SandboxName {
        self.0.name()
    }

    /// Where the caller reaches a published TCP port.
    pub fn address(&self, guest_port: u16) -> Result<SocketAddr> {
        self.0.address(guest_port)
    }

    /// Runs a command to its end, and returns what it printed. Its failure is a result.
    pub fn exec(&self, command: impl Into<Exec>) -> Result<Output> {
        block_on(self.0.exec(command))
    }

    /// Writes a guest file that belongs to root and that all can read, making its folder if need be.
    pub fn write_file(&self, guest: impl AsRef<str>, bytes: impl AsRef<[u8]>) -> Result<()> {
        block_on(self.0.write_file(guest, bytes))
    }

    /// Reads a guest file of up to 64 MiB.
    pub fn read_file(&self, guest: impl AsRef<str>) -> Result<Vec<u8>> {
        block_on(self.0.read_file(guest))
    }

    /// What the workload has printed so far, as one text.
    pub fn logs(&self) -> Result<String> {
        block_on(async { self.0.logs().await?.text().await })
    }

    /// Saves its files and its spec under `name`. It keeps running.
    pub fn checkpoint(&self, name: impl Into<String>) -> Result<Checkpoint> {
        block_on(self.0.checkpoint(name))
    }

    /// Removes it in any state, with its volumes. Unlike a drop, this reports a failure.
    pub fn remove(self) -> Result<()> {
        block_on(self.0.remove())
    }
}
