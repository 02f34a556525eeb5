//! Reading a blob, and going on from the same byte when the connection breaks.

use std::io;

use bytes::{Buf, Bytes};
use futures_util::{StreamExt, stream};
use image_layers::Hashing;
use oci_client::client::{BlobResponse, SizedStream};
use oci_client::errors::DigestError;
use sandbox_error::Result;
use sandbox_io::Reader;
use tokio_util::io::StreamReader;

use crate::failure::{Failure, mismatch};
use crate::{Blob, Repository};

impl Repository {
    /// Whether the repository has it.
    pub async fn has(&self, blob: &Blob) -> Result<bool> {
        self.call(|| self.client.blob_exists(&self.reference, &blob.digest)).await
    }

    /// A blob's bytes. The last of them come only if all match its digest and its size.
    pub fn read(&self, blob: &Blob) -> Reader {
        let download = Download {
            from: self.clone(),
            blob: blob.clone(),
            hasher: Hashing::new(io::sink()),
            done: 0,
            answer: None,
        };
        let chunks = stream::try_unfold(download, |mut download| async {
            let chunk = download.next().await.map_err(io::Error::other)?;
            Ok::<_, io::Error>(chunk.map(|chunk| (chunk, download)))
        });
        Box::pin(StreamReader::new(chunks.fuse()))
    }
}

struct Download {
    from: Repository,
    blob: Blob,
    hasher: Hashing<io::Sink>,
    done: u64,
    /// The body that is being read, and how much of it repeats what has been handed on.
    answer: Option<(SizedStream, u64)>,
}

impl Download {
    async fn next(&mut self) -> Result<Option<Bytes>> {
        let (mut chunk, mut failures) = (None, 0);
        while chunk.is_none() && self.done < self.blob.size {
            match self.receive().await {
                Ok(bytes) => chunk = Some(bytes).filter(|bytes| !bytes.is_empty()),
                Err(failure) => {
                    self.answer = None;
                    self.from.pause(failure, &mut failures).await?;
                }
            }
        }
        if let Some(bytes) = &chunk {
            io::Write::write_all(&mut self.hasher, bytes)?;
            self.done += bytes.len() as u64;
        }
        let is_right = || {
            self.done == self.blob.size && self.hasher.clone().finish().1.digest == self.blob.digest
        };
        if self.done >= self.blob.size && !is_right() {
            return Err(mismatch(self.from.host(), &self.blob.digest));
        }
        Ok(chunk)
    }

    async fn receive(&mut self) -> Result<Bytes, Failure> {
        let Self { from, blob, done, answer, .. } = self;
        let (body, repeated) = match answer {
            Some(answer) => answer,
            None => answer.insert(request(from, &blob.digest, *done).await?),
        };
        let received = tokio::time::timeout(from.settings.silence, body.next()).await;
        let is_mismatch =
            |cause: &io::Error| cause.get_ref().is_some_and(|it| it.is::<DigestError>());
        let mut bytes = match received.map_err(|_| from.silent())? {
            Some(Ok(bytes)) => bytes,
            Some(Err(cause)) if !is_mismatch(&cause) => {
                return Err(Failure::broken(from.host(), &cause));
            }
            // The body ended in good order, and too soon.
            _ => return Err(mismatch(from.host(), &blob.digest).into()),
        };
        let skipped = (*repeated).min(bytes.len() as u64);
        bytes.advance(skipped as usize);
        *repeated -= skipped;
        Ok(bytes)
    }
}

async fn request(
    from: &Repository,
    digest: &str,
    start: u64,
) -> Result<(SizedStream, u64), Failure> {
    let (client, reference) = (&from.client, &from.reference);
    if start == 0 {
        return Ok((from.once(client.pull_blob_stream(reference, digest)).await?, 0));
    }
    match from.once(client.pull_blob_stream_partial(reference, digest, start, None)).await? {
        BlobResponse::Partial(rest) => Ok((rest, 0)),
        BlobResponse::Full(all) => Ok((all, start)),
    }
}
