//! The workload of a backend that boots an idle guest.

use futures_util::stream;
use guest_protocol::workload::{self, Log, Mounts, Status};
use sandbox_spec::Signal;

use super::{Exec, Guest};
use crate::{Logs, Output, Result, State};

/// A workload that runs under a supervising shell, which keeps its log and exit code in the guest.
///
/// It gives a backend the launch, state, wait, signal and logs of [`Backend`](crate::Backend) from
/// its `exec` alone. Set [`supervises_workload`](crate::Capabilities::supervises_workload) with it.
#[derive(Debug, Clone)]
pub struct SupervisedWorkload(Guest);

impl SupervisedWorkload {
    /// The workload of a guest that is running.
    pub fn of(guest: Guest) -> Self {
        Self(guest)
    }

    /// Follows each boot: makes the log's files and the workdir.
    pub async fn prepare(&self, log: Log, mounts: Mounts) -> Result<()> {
        let script = workload::prepare(&self.0.instance.record.config, log, mounts);
        self.0.require("prepare the guest", Exec::system(script)).await.map(drop)
    }

    /// Starts it.
    pub async fn launch(&self) -> Result<()> {
        let record = &self.0.instance.record;
        let launcher = Exec::new(workload::launch(&record.config, record.workload.argv.words()));
        self.0.require("start the workload process", launcher).await.map(drop)
    }

    /// What it is doing.
    pub async fn state(&self) -> Result<State> {
        let script = Exec::system(workload::status());
        let output = self.0.require("read the workload's state", script).await?;
        Ok(match Status::parse(&output.stdout_text()) {
            Status::Starting => State::Starting,
            Status::Running => State::Running,
            Status::Exited(code) => State::Exited(code),
        })
    }

    /// Waits for it to end, and returns its exit code if that was seen.
    pub async fn wait(&self) -> Result<Option<i32>> {
        let output = self.0.run(Exec::system(workload::wait())).await?;
        match Status::parse(&output.ensure_done("wait for the workload")?.stdout_text()) {
            Status::Exited(code) => Ok(code),
            Status::Starting | Status::Running => Ok(None),
        }
    }

    /// Signals it, unless it has ended.
    pub async fn signal(&self, signal: &Signal) -> Result<()> {
        let script = Exec::system(workload::signal(signal));
        self.0.require("signal the workload", script).await.map(drop)
    }

    /// Its output so far, and with `follow` until it ends.
    pub async fn logs(&self, follow: bool) -> Result<Logs> {
        let reader = self.0.spawn(Exec::system(workload::logs(follow))).await?;
        Ok(Logs::new(stream::try_unfold(reader, async |mut reader| match reader.next().await? {
            Some(chunk) => Ok(Some((chunk, reader))),
            None => {
                let (stdout, stderr) = Default::default();
                let ended = Output { exit: reader.wait().await?, stdout, stderr };
                ended.ensure_done("read the log").map(|_| None)
            }
        })))
    }

    /// The last `bytes` of each of its streams.
    pub async fn log_tail(&self, bytes: usize) -> Result<Output> {
        self.0.require("read the log", Exec::system(workload::log_tail(bytes))).await
    }
}
