//! A workload's streams.

mod tail;

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};

use futures_util::stream::BoxStream;
use futures_util::{Stream, StreamExt, TryStreamExt};

use crate::{Chunk, Resize, Result, Writer};

pub use tail::last_lines_of;

/// The workload's output. Each stream is in order; the order between them is not kept on msb.
pub struct Logs(BoxStream<'static, Result<Chunk>>);

impl Logs {
    /// For a backend to return.
    pub fn new(chunks: impl Stream<Item = Result<Chunk>> + Send + 'static) -> Self {
        Self(chunks.fuse().boxed())
    }

    /// The next piece, or `None` at the end.
    pub async fn next(&mut self) -> Result<Option<Chunk>> {
        self.0.try_next().await
    }

    /// The rest of both streams as one text, cut to its last 64 MiB.
    pub async fn text(self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.last_bytes(64 << 20).await?).into_owned())
    }

    /// The last `limit` bytes of the rest of both streams.
    pub async fn last_bytes(mut self, limit: usize) -> Result<Vec<u8>> {
        let mut kept = std::collections::VecDeque::new();
        while let Some(chunk) = self.0.try_next().await? {
            kept.extend(&chunk.bytes()[..]);
            kept.drain(..kept.len().saturating_sub(limit));
        }
        Ok(kept.into())
    }
}

impl Stream for Logs {
    type Item = Result<Chunk>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.0.poll_next_unpin(context)
    }
}

impl fmt::Debug for Logs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Logs").finish_non_exhaustive()
    }
}

/// The ends of a workload, from its first byte.
#[non_exhaustive]
pub struct Attached {
    /// Its output, byte for byte. It ends with the workload, which stalls while this is not read.
    pub output: Logs,
    /// Its input, if the spec keeps that open. Shut it down to end it, unless there is a terminal.
    pub stdin: Option<Writer>,
    /// Set if it has a terminal.
    pub resize: Option<Resize>,
}

impl Attached {
    /// Output alone.
    pub fn new(output: Logs) -> Self {
        Self { output, stdin: None, resize: None }
    }
}

impl fmt::Debug for Attached {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Attached").finish_non_exhaustive()
    }
}
