//! Connecting our own stdin, stdout, stderr and terminal to a guest's.

use std::io::{self, Read};

use rustix::termios::{OptionalActions, Termios, tcgetattr, tcgetwinsize, tcsetattr};
use sandbox_core::{Chunk, Result, TerminalSize};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};

/// Writes each chunk as it comes. Returns `false` if our reader went away first.
pub(crate) async fn forward(mut next: impl AsyncFnMut() -> Result<Option<Chunk>>) -> Result<bool> {
    let (mut stdout, mut stderr) = (tokio::io::stdout(), tokio::io::stderr());
    while let Some(chunk) = next().await? {
        let stream: &mut (dyn AsyncWrite + Unpin) =
            if let Chunk::Stdout(_) = chunk { &mut stdout } else { &mut stderr };
        match stream.write_all(chunk.bytes()).await.and(stream.flush().await) {
            Err(cause) if cause.kind() == io::ErrorKind::BrokenPipe => return Ok(false),
            written => written?,
        }
    }
    Ok(true)
}

/// Our stdin. tokio's own would keep the runtime from shutting down until a read returns.
pub(crate) fn stdin() -> impl AsyncRead + Send {
    let (sender, mut receiver) = tokio::sync::mpsc::channel(1);
    std::thread::spawn(move || {
        let mut buffer = vec![0; 64 << 10];
        loop {
            let read = io::stdin()
                .read(&mut buffer)
                .map(|count| io::Cursor::new(buffer[..count].to_vec()));
            let is_last = read.as_ref().map_or(true, |bytes| bytes.get_ref().is_empty());
            if sender.blocking_send(read).is_err() || is_last {
                return;
            }
        }
    });
    tokio_util::io::StreamReader::new(futures_util::stream::poll_fn(move |context| {
        receiver.poll_recv(context)
    }))
}

pub(crate) fn terminal_size() -> TerminalSize {
    match tcgetwinsize(io::stdout()).or_else(|_| tcgetwinsize(io::stdin())) {
        Ok(size) if size.ws_col > 0 => TerminalSize { columns: size.ws_col, rows: size.ws_row },
        _ => TerminalSize { columns: 80, rows: 24 },
    }
}

/// Passes each key on as it is typed, until dropped.
pub(crate) struct RawMode(Termios);

impl RawMode {
    /// `None` if stdin is not a terminal.
    pub(crate) fn enter() -> Option<Self> {
        let before = tcgetattr(io::stdin()).ok()?;
        let mut raw = before.clone();
        raw.make_raw();
        tcsetattr(io::stdin(), OptionalActions::Now, &raw).ok().map(|()| Self(before))
    }
}

impl Drop for RawMode {
    fn drop(&mut self) {
        let _ = tcsetattr(io::stdin(), OptionalActions::Drain, &self.0);
    }
}
