//! The workload's output.

use std::fmt;

use futures_util::stream::BoxStream;
use futures_util::{Stream, StreamExt, TryStreamExt};

use super::Sandbox;
use crate::background::within;
use crate::exec::last_lines;
use crate::{Chunk, Error, Result};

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

    async fn last_bytes(mut self, limit: usize) -> Result<Vec<u8>> {
        let mut kept = std::collections::VecDeque::new();
        while let Some(chunk) = self.next().await? {
            kept.extend(&chunk.bytes()[..]);
            kept.drain(..kept.len().saturating_sub(limit));
        }
        Ok(kept.into())
    }
}

impl fmt::Debug for Logs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Logs").finish_non_exhaustive()
    }
}

impl Sandbox {
    /// What the workload has printed so far.
    pub async fn logs(&self) -> Result<Logs> {
        self.backend.logs(&self.instance(), false).await
    }

    /// What the workload has printed, and all that it prints until it ends.
    pub async fn follow_logs(&self) -> Result<Logs> {
        self.backend.logs(&self.instance(), true).await
    }

    /// The last `lines` that the workload has printed, and with `follow` all that comes after.
    pub async fn last_logs(&self, lines: usize, follow: bool) -> Result<Logs> {
        self.backend.last_logs(&self.instance(), lines, follow).await
    }

    pub(super) async fn with_log_tail(&self, error: Error) -> Error {
        let tail = within(self.client.timeouts().call, "reading the log", async {
            self.logs().await?.last_bytes(4096).await
        });
        match tail.await {
            Ok(tail) if !tail.is_empty() => {
                error.noting(format_args!("its log ends:{}", last_lines(&tail)))
            }
            _ => error,
        }
    }
}
