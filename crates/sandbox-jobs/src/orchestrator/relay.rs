//! Running the plans of `relay-mount`.

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use relay_mount::{Drain, Exec, Find, Mount, Plan, Report, Start, Started, Step, TOKEN_VARIABLE};
use sandbox_error::{Error, ErrorKind, Result};
use sandbox_io::background::{finish, nonce};

use super::Orchestrator;
use crate::script::KILL_TIME;
use crate::{Runtime, Script, Source};

const BINARY_LIMIT: u64 = 64 << 20;

impl Orchestrator {
    /// Mounts a relayfile workspace: the first sync, then the daemon. A failure leaves no process.
    ///
    /// `binary` is a `relayfile-mount` on the host to install. Without one, the guest must have it.
    pub async fn start_relay(
        &self,
        mount: &Mount,
        token: &str,
        binary: Option<&Path>,
    ) -> Result<Started> {
        let binary = match binary {
            Some(path) => Some(read_binary(path).await?),
            None => None,
        };
        let mut start = Start::new(mount, nonce());
        let staged = format!("/tmp/relayfile-upload-{:016x}", nonce());
        if binary.is_some() {
            start = start.install(&staged)?;
        }
        let mut undo = Undo { runtime: self.runtime.clone(), cancel: Some(start.cancel()) };
        if let Some(binary) = binary {
            // The guest's user makes the folder, so that it can remove an upload that is root's.
            self.run(Script::new(format!("mkdir -m 700 {staged}")).timeout(KILL_TIME))
                .await?
                .ensure_success()?;
            self.runtime
                .upload(&Source::Bytes(binary), &format!("{staged}/relayfile-mount"))
                .await?;
        }
        let started = self.drive(start, token.trim()).await;
        // A plan cleans up after itself, but the upload is ours if it never got to run.
        undo.cancel
            .take_if(|_| !started.as_ref().is_err_and(|error| error.kind() == ErrorKind::Invalid));
        if started.is_ok() {
            let mut mounts = self.mounts.lock().await;
            mounts.retain(|other| other.options().dir != mount.options().dir);
            mounts.push(mount.clone());
        }
        started
    }

    /// Finds a mount that another process started: the one in `dir`, or else the only one.
    pub async fn find_relay(&self, dir: Option<&str>) -> Result<Mount> {
        self.drive(Find::new(dir, nonce())?, "").await
    }

    /// Sends what has been written so far, and leaves the mount running.
    pub async fn flush_relay(&self, mount: &Mount) -> Result<Report> {
        self.drive(Drain::flush(mount, nonce()), "").await
    }

    /// Ends the daemon, pushes last-moment drafts, and reports on every draft since the start.
    pub async fn stop_relay(&self, mount: &Mount) -> Result<Report> {
        let report = self.drain_and_stop(mount).await?;
        self.mounts.lock().await.retain(|other| other.options().dir != mount.options().dir);
        Ok(report)
    }

    pub(super) async fn stop_mounts_and_remove(&self) -> Result<Vec<Report>> {
        // They stay listed until the end, so that a second try returns every report.
        let mut mounts = self.mounts.lock().await;
        let mut reports = Vec::new();
        for mount in mounts.iter() {
            reports.push(self.drain_and_stop(mount).await?);
        }
        self.runtime.tear_down().await?;
        mounts.clear();
        Ok(reports)
    }

    async fn drain_and_stop(&self, mount: &Mount) -> Result<Report> {
        self.drive(Drain::stop(mount, nonce()), "").await
    }

    async fn drive<P: Plan>(&self, mut plan: P, token: &str) -> Result<P::Output> {
        let began = Instant::now();
        let mut exec = plan.first();
        loop {
            tokio::time::sleep(exec.delay).await;
            let reply = match execute(&*self.runtime, exec, token).await {
                Err(error) if asking_again_is_futile(&error) => return Err(error),
                reply => reply.map_err(|error| error.to_string()),
            };
            match plan.next(reply.as_deref().map_err(String::as_str), began.elapsed()) {
                Step::Run(next) => exec = next,
                Step::Done(result) => return Ok(result?),
            }
        }
    }
}

/// As bytes, so that the copy is readable to any user whatever the mode of the host's file.
async fn read_binary(path: &Path) -> Result<Vec<u8>> {
    let found = tokio::fs::metadata(path).await.map_err(Error::at(path))?;
    let (kind, problem) = match found.len() {
        _ if !found.is_file() => (ErrorKind::Invalid, "is not a plain file"),
        ..=BINARY_LIMIT => return tokio::fs::read(path).await.map_err(Error::at(path)),
        _ => (ErrorKind::LimitExceeded, "is over the limit of 64 MiB"),
    };
    Err(Error::new(kind, format!("{} {problem}; name the relayfile-mount program", path.display())))
}

async fn execute(runtime: &dyn Runtime, exec: Exec, token: &str) -> Result<Vec<u8>> {
    let mut script = Script::new(exec.script).timeout(exec.timeout);
    if exec.needs_token {
        script = script.env(TOKEN_VARIABLE, token);
    }
    Ok(script.run_once(runtime).await?.output)
}

fn asking_again_is_futile(error: &Error) -> bool {
    use ErrorKind::{Invalid, NotFound, NotRunning, Paused};
    matches!(error.kind(), Invalid | NotFound | NotRunning | Paused)
}

/// Cancels a start whose future was dropped.
struct Undo {
    runtime: Arc<dyn Runtime>,
    cancel: Option<Exec>,
}

impl Drop for Undo {
    fn drop(&mut self) {
        if let Some(cancel) = self.cancel.take() {
            let runtime = self.runtime.clone();
            drop(finish(async move { execute(&*runtime, cancel, "").await }));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_binary_without_bound_is_refused_unread() {
        let file = tempfile::NamedTempFile::new().unwrap();
        file.as_file().set_len(BINARY_LIMIT + 1).unwrap();
        assert_eq!(read_binary(file.path()).await.unwrap_err().kind(), ErrorKind::LimitExceeded);
        assert_eq!(read_binary("/dev/zero".as_ref()).await.unwrap_err().kind(), ErrorKind::Invalid);
    }
}
