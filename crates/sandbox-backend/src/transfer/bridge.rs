//! Joining the tar crate, which blocks, to async streams.

use std::io::{self, BufWriter, Read, Write};

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use tokio::sync::mpsc;
use tokio_util::io::{ReaderStream, StreamReader, SyncIoBridge};

use crate::background::blocking;
use crate::{Error, Reader, Result};

/// Runs a blocking writer beside the runtime. Its failure is the reader's last word.
pub fn produce(write: impl FnOnce(&mut dyn Write) -> Result<()> + Send + 'static) -> Reader {
    struct Pipe(mpsc::Sender<io::Result<Bytes>>);

    impl Write for Pipe {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            let sent = self.0.blocking_send(Ok(Bytes::copy_from_slice(bytes)));
            sent.map(|()| bytes.len()).map_err(|_| io::ErrorKind::BrokenPipe.into())
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    let (sender, mut receiver) = mpsc::channel(4);
    tokio::task::spawn_blocking(move || {
        let mut out = BufWriter::with_capacity(256 << 10, Pipe(sender.clone()));
        if let Err(error) = write(&mut out).and_then(|()| Ok(out.flush()?)) {
            let _ = sender.blocking_send(Err(io::Error::other(error)));
        }
    });
    Box::pin(StreamReader::new(stream::poll_fn(move |context| receiver.poll_recv(context))))
}

/// Runs a blocking reader beside the runtime. If the stream broke, that is the failure reported.
pub async fn consume<T: Send + 'static>(
    from: Reader,
    read: impl FnOnce(&mut dyn Read) -> Result<T> + Send + 'static,
) -> Result<T> {
    let sender = Sender { stream: SyncIoBridge::new(from), failure: None };
    let mut bridge = io::BufReader::with_capacity(256 << 10, sender);
    blocking(move || {
        read(&mut bridge).map_err(|error| bridge.into_inner().failure.unwrap_or(error))
    })
    .await
}

/// Remembers a stream's failure, which the tar crate would report as one of the file it was writing.
struct Sender {
    stream: SyncIoBridge<Reader>,
    failure: Option<Error>,
}

impl Read for Sender {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.stream.read(buffer);
        read.map_err(|cause| io::Error::other(self.failure.get_or_insert(cause.into()).clone()))
    }
}

/// Runs a blocking filter beside the runtime.
pub(crate) fn transform(
    from: Reader,
    filter: impl FnOnce(&mut dyn Read, &mut dyn Write) -> Result<()> + Send + 'static,
) -> Reader {
    // A task does the waiting. A thread that waited on an idle source would hold up a shutdown.
    let (sender, mut receiver) = mpsc::channel(1);
    tokio::spawn(async move {
        let mut chunks = ReaderStream::with_capacity(from, 256 << 10);
        while let Some(chunk) = chunks.next().await {
            if sender.send(chunk).await.is_err() {
                return;
            }
        }
    });
    let chunks = stream::poll_fn(move |context| receiver.poll_recv(context));
    let mut from = SyncIoBridge::new(StreamReader::new(chunks));
    produce(move |out| filter(&mut from, out))
}
