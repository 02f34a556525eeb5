//! A launcher that runs the scripted msb, and reports through files as the real worker does.

use std::fs;
use std::path::{Path, PathBuf};

use backend_msb::launch::{STATUS, STDERR, WANTED};
use backend_msb::{Attach, Invocation, Launcher, Runner};
use futures_util::{TryStreamExt, future};
use sandbox_core::backend::async_trait;
use sandbox_core::{Chunk, Error, ErrorKind, Result};

use super::Fake;

/// What becomes of a launch.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Worker {
    Reports,
    /// It is gone after msb has run, with no word of how that ended.
    Dies,
    /// The same, but the launcher never returns.
    Hangs,
    /// There is none: the launcher fails.
    Refused,
    /// It cannot start msb, and says so.
    LacksMsb,
}

/// A job that denies every restore made from inside it, and the way out of it.
pub(crate) struct Job {
    pub(crate) worker: Worker,
    /// The folder of each launch so far.
    pub(crate) launches: Vec<PathBuf>,
    pub(crate) is_inside: bool,
}

#[async_trait]
impl Launcher for Fake {
    async fn launch(&self, call: &Invocation, folder: &Path) -> Result<()> {
        assert!(folder.join(WANTED).exists() && call.secrets().next().is_none());
        let report = |name, bytes: &[u8]| Ok(fs::write(folder.join(name), bytes)?);
        let worker = self.with_job(|job| {
            job.launches.push(folder.to_owned());
            job.worker
        });
        match worker {
            Worker::Refused => return Err(Error::new(ErrorKind::Backend, "no WMI")),
            Worker::LacksMsb => return report(STATUS, b"starting\nunstarted\n"),
            _ => report(STATUS, b"starting\n")?,
        }

        let was_inside = self.with_job(|job| std::mem::take(&mut job.is_inside));
        let channel = self.spawn(call, Attach::Nothing)?;
        self.with_job(|job| job.is_inside = was_inside);
        let chunks: Vec<_> = channel.output.try_collect().await?;
        let stderr = chunks.iter().filter(|chunk| matches!(chunk, Chunk::Stderr(_)));
        report(STDERR, &stderr.flat_map(|chunk| chunk.bytes().to_vec()).collect::<Vec<_>>())?;
        let status = format!("starting\nexit {}\n", channel.exit.await?);
        match worker {
            Worker::Dies => Ok(()),
            Worker::Hangs => future::pending().await,
            _ => report(STATUS, status.as_bytes()),
        }
    }
}

impl Fake {
    pub(crate) fn with_job<T>(&self, act: impl FnOnce(&mut Job) -> T) -> T {
        act(self.world().job.as_mut().unwrap())
    }
}
