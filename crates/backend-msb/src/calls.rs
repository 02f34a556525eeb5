//! Calls of msb that carry no guest output, retried as the recovery policy says.

use std::time::Duration;

use futures_util::TryStreamExt;
use msb_classify::{Cause, Failure, INPUT_LIMIT, Recovery, Step, Version, classify};
use msb_cmd::Invocation;
use sandbox_backend::background::within;
use sandbox_backend::{Chunk, Error, ErrorKind, Result};

use crate::errors::failed;
use crate::{Attach, Msb};

const OLDEST: Version = Version::new(0, 7, 8);

/// What a call that succeeded printed.
pub(crate) struct Printed {
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Msb {
    pub(crate) async fn call(&self, call: &Invocation) -> Result<Printed> {
        self.persist(call, self.timeouts.call).await?.map_err(failed)
    }

    /// A call that moves an image or a disk.
    pub(crate) async fn transfer(&self, call: &Invocation) -> Result<Printed> {
        self.persist(call, self.timeouts.transfer).await?.map_err(failed)
    }

    pub(super) async fn persist(
        &self,
        call: &Invocation,
        limit: Duration,
    ) -> Result<Result<Printed, Failure>> {
        let mut recovery = Recovery::call();
        loop {
            let failure = match self.attempt(call, limit).await? {
                Ok(printed) => return Ok(Ok(printed)),
                Err(failure) => failure,
            };
            let step @ Step::Wait(pause) = recovery.next(&failure) else { return Ok(Err(failure)) };
            note_retry(&failure, step);
            tokio::time::sleep(pause).await;
        }
    }

    pub(super) async fn attempt(
        &self,
        call: &Invocation,
        limit: Duration,
    ) -> Result<Result<Printed, Failure>> {
        tracing::debug!("{call}");
        let mut channel = self.runner.spawn(call, Attach::Nothing)?;
        within(limit, &format!("`msb {}`", call.args()[0]), async {
            let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
            while let Some(chunk) = channel.output.try_next().await? {
                let stream = if let Chunk::Stdout(_) = chunk { &mut stdout } else { &mut stderr };
                stream.extend_from_slice(chunk.bytes());
                if stream.len() > 8 * INPUT_LIMIT {
                    stream.drain(..4 * INPUT_LIMIT);
                }
            }
            let [stdout, stderr] =
                [stdout, stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
            Ok(if channel.exit.await? == 0 {
                Ok(Printed { stdout, stderr })
            } else {
                Err(classify(&stderr))
            })
        })
        .await
    }

    pub(super) async fn version(&self) -> Result<&str> {
        let ask = async || {
            let printed = self.call(&msb_cmd::version()).await?.stdout;
            let problem = match Version::parse(&printed) {
                Some(version) if version >= OLDEST => return Ok(version.to_string()),
                Some(version) => {
                    format!("msb {version} is too old; upgrade it to {OLDEST} or later")
                }
                None => format!(
                    "`msb --version` printed {:.80?}; check that MSB_PATH names microsandbox",
                    printed.trim()
                ),
            };
            Err(Error::new(ErrorKind::Unavailable, problem))
        };
        self.version.get_or_try_init(ask).await.map(String::as_str)
    }

    /// A boot without KVM dies of SIGABRT and names no cause. `/dev/kvm` can open and still not work.
    pub(super) async fn require_virtualization(&self) -> Result<()> {
        let ask = async || match self.attempt(&msb_cmd::doctor(), self.timeouts.call).await? {
            Err(failure)
                if matches!(failure.cause(), Cause::NoVirtualization | Cause::RuntimeMissing) =>
            {
                Err(failed(failure))
            }
            _ => Ok(()),
        };
        self.can_boot.get_or_try_init(ask).await.copied()
    }
}

pub(super) fn note_retry(failure: &Failure, step: Step) {
    tracing::warn!(kind = failure.kind(), ?step, "retrying after msb said: {failure}");
}
