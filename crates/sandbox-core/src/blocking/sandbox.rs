//! Using a sandbox.

use std::net::SocketAddr;
use std::path::Path;

use sandbox_spec::SandboxName;

use super::block_on;
use super::pool::Refill;
use crate::{Checkpoint, Exec, Output, Result};

/// A blocking [`crate::Sandbox`]. A drop that removes it returns once it is gone.
#[derive(Debug)]
pub struct Sandbox {
    inner: crate::Sandbox,
    /// The refill of the shared pool that it came from, which the process must not cut short.
    _refill: Option<Refill>,
}

impl From<crate::Sandbox> for Sandbox {
    fn from(sandbox: crate::Sandbox) -> Self {
        Self { inner: sandbox, _refill: None }
    }
}

impl Sandbox {
    pub(super) fn with_refill(inner: crate::Sandbox, refill: Refill) -> Self {
        Self { inner, _refill: Some(refill) }
    }

    /// The async handle, for [`block_on`].
    pub fn as_async(&self) -> &crate::Sandbox {
        &self.inner
    }

    /// Its name.
    pub fn name(&self) -> &SandboxName {
        self.inner.name()
    }

    /// Where the caller reaches a published TCP port.
    pub fn address(&self, guest_port: u16) -> Result<SocketAddr> {
        self.inner.address(guest_port)
    }

    /// Runs a command to its end, and returns what it printed. Its failure is a result.
    pub fn exec(&self, command: impl Into<Exec>) -> Result<Output> {
        block_on(self.inner.exec(command))
    }

    /// Starts a command and leaves it running. It has no input, and its output is discarded.
    pub fn spawn_detached(&self, command: impl Into<Exec>) -> Result<()> {
        block_on(self.inner.spawn_detached(command))
    }

    /// Copies a host file or folder in, as `cp -R` would. New files keep their modes and belong to root.
    pub fn copy_in(&self, host: impl AsRef<Path>, guest: impl AsRef<str>) -> Result<()> {
        block_on(self.inner.copy_in(host, guest))
    }

    /// Like [`Sandbox::copy_in`], and gives the copy to `owner`: `USER` or `USER:GROUP`.
    pub fn copy_in_as(
        &self,
        host: impl AsRef<Path>,
        guest: impl AsRef<str>,
        owner: impl AsRef<str>,
    ) -> Result<()> {
        block_on(self.inner.copy_in_as(host, guest, owner))
    }

    /// Copies a guest file or folder out, as `cp -R` would.
    pub fn copy_out(&self, guest: impl AsRef<str>, host: impl AsRef<Path>) -> Result<()> {
        block_on(self.inner.copy_out(guest, host))
    }

    /// Writes a guest file that belongs to root and that all can read, making its folder if need be.
    pub fn write_file(&self, guest: impl AsRef<str>, bytes: impl AsRef<[u8]>) -> Result<()> {
        block_on(self.inner.write_file(guest, bytes))
    }

    /// Reads a guest file of up to 64 MiB.
    pub fn read_file(&self, guest: impl AsRef<str>) -> Result<Vec<u8>> {
        block_on(self.inner.read_file(guest))
    }

    /// What the workload has printed so far, as one text.
    pub fn logs(&self) -> Result<String> {
        block_on(async { self.inner.logs().await?.text().await })
    }

    /// Saves its files and its spec under `name`. It keeps running.
    pub fn checkpoint(&self, name: impl Into<String>) -> Result<Checkpoint> {
        block_on(self.inner.checkpoint(name))
    }

    /// Removes it in any state, with its volumes. Unlike a drop, this reports a failure.
    pub fn remove(self) -> Result<()> {
        block_on(self.inner.remove())
    }
}
