//! Getting a blob into a repository, by the cheapest way.

use std::io;
use std::pin::pin;
use std::sync::{Arc, OnceLock};

use futures_util::StreamExt;
use sandbox_error::{Error, Result};
use sandbox_io::FilePart;
use sandbox_io::Reader;
use tokio::io::AsyncReadExt;
use tokio::sync::Notify;
use tokio_util::io::ReaderStream;

use crate::failure::Failure;
use crate::{Blob, Repository};

/// Is told how many of a blob's bytes have been sent. Another try counts from nothing again.
pub type OnProgress = Arc<dyn Fn(u64) + Send + Sync>;

impl Repository {
    /// Fails if the registry will not even say what the repository has, as with a wrong password.
    pub async fn check_access(&self) -> Result<()> {
        self.has(&Blob::of("", io::empty())?).await.map(drop)
    }

    /// Uploads a blob from a file, unless the repository has it. Returns whether it was sent.
    pub async fn upload(&self, blob: &Blob, from: &FilePart, told: OnProgress) -> Result<bool> {
        let open = || {
            let file = tokio::fs::File::from_std(from.open()?.into_inner());
            Ok(Box::pin(file.take(from.length)) as Reader)
        };
        self.upload_with(blob, open, told).await
    }

    /// Like [`Repository::upload`], from a stream, which `open` gives anew for each try.
    pub async fn upload_with(
        &self,
        blob: &Blob,
        open: impl Fn() -> Result<Reader>,
        told: OnProgress,
    ) -> Result<bool> {
        let attempt = || async {
            // Asked at each try, since the one before may have lost only its answer.
            if self.once(self.client.blob_exists(&self.reference, &blob.digest)).await? {
                return Ok(false);
            }
            self.send(blob, open()?, told.clone()).await.map(|()| true)
        };
        self.retry(attempt).await
    }

    /// Gets a blob from another repository: by a mount where that works, and else through us.
    ///
    /// Returns whether its bytes were sent.
    pub async fn copy(&self, blob: &Blob, from: &Self, told: OnProgress) -> Result<bool> {
        if self.mount(blob, from).await? {
            return Ok(false);
        }
        self.upload_with(blob, || Ok(from.read(blob)), told).await
    }

    /// Whether the repository has the blob now, if need be by sharing the one that `from` has.
    pub async fn mount(&self, blob: &Blob, from: &Self) -> Result<bool> {
        if self.has(blob).await? {
            return Ok(true);
        }
        let mount = || self.client.mount_blob(&self.reference, &from.reference, &blob.digest);
        // A registry may decline any mount, and the upload that follows says what else is wrong.
        Ok(from.host() == self.host() && self.once(mount()).await.is_ok())
    }

    async fn send(&self, blob: &Blob, bytes: Reader, told: OnProgress) -> Result<(), Failure> {
        let (moved, unreadable) = (Arc::new(Notify::new()), Arc::new(OnceLock::new()));
        let (pulse, noted, mut done) = (moved.clone(), unreadable.clone(), 0);
        let body = ReaderStream::with_capacity(bytes, 256 << 10).map(move |chunk| {
            let chunk = chunk.map_err(|cause| {
                io::Error::other(noted.get_or_init(|| Error::from(cause)).clone())
            })?;
            done += chunk.len() as u64;
            told(done);
            pulse.notify_one();
            Ok(chunk)
        });
        let size = Some(blob.size);
        let mut sent =
            pin!(self.client.push_blob_stream(&self.reference, body, &blob.digest, size));
        let sent = loop {
            tokio::select! {
                sent = &mut sent => break sent,
                pulse = tokio::time::timeout(self.settings.silence, moved.notified()) => {
                    pulse.map_err(|_| self.silent())?;
                }
            }
        };
        // The library would report a failure of the source as one of the network.
        match unreadable.get() {
            Some(error) => Err(error.clone().into()),
            None => sent.map(drop).map_err(|cause| self.failure(cause)),
        }
    }
}
