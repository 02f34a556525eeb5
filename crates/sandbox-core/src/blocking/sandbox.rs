//! Using a sandbox.

use std::fmt::Display;
use std::future::ready;
use std::net::SocketAddr;
use std::panic::resume_unwind;
use std::path::Path;
use std::thread;
use std::time::Duration;

use sandbox_spec::{AllowRule, SandboxName};

use super::pool::Refill;
use super::{Session, block_on};
use crate::egress::{Check, Event, Report};
use crate::{
    Capture, Checkpoint, Compare, Diff, Exec, Hibernated, Outcome, Output, Result, Rollback,
    RolledBack, SandboxInfo, Signal, Stopped, Woken,
};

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

    /// Where the caller reaches a published UDP port.
    pub fn udp_address(&self, guest_port: u16) -> Result<SocketAddr> {
        self.inner.udp_address(guest_port)
    }

    /// How it came back, if this handle is the result of a restore.
    pub fn outcome(&self) -> Option<Outcome> {
        self.inner.outcome()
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

    /// Like [`Sandbox::checkpoint`], for a capture of your choice.
    pub fn checkpoint_with(&self, capture: Capture) -> Result<Checkpoint> {
        block_on(self.inner.checkpoint_with(capture))
    }

    /// What has changed in its files: see [`crate::SandboxHandle::diff`].
    pub fn diff(&self, compare: Compare) -> Result<Diff> {
        block_on(self.inner.diff(compare))
    }

    /// Returns it to a checkpoint, in place: see [`crate::SandboxHandle::rollback`].
    pub fn rollback(&self, rollback: impl Into<Rollback>) -> Result<RolledBack> {
        block_on(self.inner.rollback(rollback))
    }

    /// Stops its processes where they are. Its ports stay open, and nothing answers on them.
    pub fn pause(&self) -> Result<()> {
        block_on(self.inner.pause())
    }

    /// Lets a paused sandbox run on.
    pub fn resume(&self) -> Result<()> {
        block_on(self.inner.resume())
    }

    /// Stops it, boots it again on the same host ports, and returns once it is ready.
    pub fn restart(&self) -> Result<()> {
        block_on(self.inner.restart())
    }

    /// Opens a shell with the sandbox's env, workdir and user.
    pub fn session(&self) -> Result<Session> {
        block_on(self.inner.session()).map(Session)
    }

    /// Its spec, and what it is doing now.
    pub fn inspect(&self) -> Result<SandboxInfo> {
        block_on(self.inner.inspect())
    }

    /// Sees what it can reach, without using any program of its own.
    pub fn check_egress(&self, check: &Check) -> Result<Report> {
        block_on(self.inner.check_egress(check))
    }

    /// Each lookup and connection that its gateway has allowed or denied so far.
    pub fn egress_log(&self) -> Result<Vec<Event>> {
        block_on(async { self.inner.egress_log().await?.events().await })
    }

    /// Adds targets to its allowlist: see [`crate::SandboxHandle::allow_egress`].
    pub fn allow_egress(
        &self,
        targets: impl IntoIterator<Item = impl Display>,
    ) -> Result<Vec<AllowRule>> {
        block_on(self.inner.allow_egress(targets))
    }

    /// Takes targets off its allowlist: see [`crate::SandboxHandle::revoke_egress`].
    pub fn revoke_egress(
        &self,
        targets: impl IntoIterator<Item = impl Display>,
    ) -> Result<Vec<AllowRule>> {
        block_on(self.inner.revoke_egress(targets))
    }

    /// Waits for the workload to end, and returns its exit code if that was seen.
    pub fn wait(&self) -> Result<Option<i32>> {
        block_on(self.inner.wait())
    }

    /// Sends a signal to the workload.
    pub fn signal(&self, signal: &Signal) -> Result<()> {
        block_on(self.inner.signal(signal))
    }

    /// Asks the workload to end, kills it if it does not in time, and keeps its files.
    pub fn stop(&self) -> Result<Stopped> {
        block_on(self.inner.stop())
    }

    /// Like [`Sandbox::stop`], allowing this long before the kill.
    pub fn stop_within(&self, grace: Duration) -> Result<Stopped> {
        block_on(self.inner.stop_within(grace))
    }

    /// Boots a stopped sandbox, or wakes a hibernating one, and returns once it is ready.
    pub fn start(&self) -> Result<()> {
        block_on(self.inner.start())
    }

    /// Frees its memory until a wake: see [`crate::SandboxHandle::hibernate`].
    pub fn hibernate(&self) -> Result<Hibernated> {
        block_on(self.inner.hibernate())
    }

    /// Brings a hibernating sandbox back, and returns once it is ready.
    pub fn wake(&self) -> Result<Woken> {
        block_on(self.inner.wake())
    }

    /// Saves it, removes it and restores it: see [`crate::SandboxHandle::recreate`].
    pub fn recreate(&self) -> Result<()> {
        block_on(self.inner.recreate())
    }

    /// Lets it outlive this handle and this process.
    pub fn detach(&mut self) -> Result<()> {
        block_on(self.inner.detach())
    }

    /// Calls `check` until it returns `Ok`: see [`crate::SandboxHandle::wait_until`].
    ///
    /// It runs on a thread of its own, so it may make blocking calls. A try that has begun is waited for.
    pub fn wait_until<T: Send, E: Display + Send>(
        &self,
        mut check: impl FnMut() -> Result<T, E> + Send,
    ) -> Result<T> {
        let mut on_a_thread = || thread::scope(|scope| scope.spawn(&mut check).join());
        block_on(
            self.inner
                .wait_until(|| ready(on_a_thread().unwrap_or_else(|panic| resume_unwind(panic)))),
        )
    }

    /// Removes it in any state, with its volumes. Unlike a drop, this reports a failure.
    pub fn remove(self) -> Result<()> {
        block_on(self.inner.remove())
    }
}
