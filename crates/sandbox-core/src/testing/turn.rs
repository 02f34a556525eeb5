//! Named locks in the home folder, so that one process does a job while the others wait.

use std::fs::{DirBuilder, File, TryLockError};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::time::Duration;

use crate::{Client, Error, Result};

/// The sole right to a job. It ends when this is dropped, or when the process dies.
#[derive(Debug)]
pub(super) struct Turn(File);

impl Turn {
    /// `None` while someone else has it.
    pub(super) fn try_take(client: &Client, job: &str) -> Result<Option<Self>> {
        let folder = client.home().join("locks").join(job);
        make_folder(&folder)?;
        let file = File::open(&folder).map_err(Error::at(&folder))?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(cause)) => Err(Error::at(&folder)(cause)),
        }
    }

    pub(super) async fn take(client: &Client, job: &str) -> Result<Self> {
        if let Some(turn) = Self::try_take(client, job)? {
            return Ok(turn);
        }
        client.progress().step(format!("waiting for another caller to finish {job}"));
        // A blocking wait could not be cancelled, and would keep the runtime from shutting down.
        loop {
            tokio::time::sleep(Duration::from_millis(20)).await;
            if let Some(turn) = Self::try_take(client, job)? {
                return Ok(turn);
            }
        }
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        // Closing is not enough: a child that another thread has just forked shares the lock.
        let _ = self.0.unlock();
    }
}

pub(super) fn make_folder(path: &Path) -> Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path).map_err(Error::at(path))
}
