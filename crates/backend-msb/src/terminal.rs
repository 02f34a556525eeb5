//! A terminal for msb's own process. Without one it holds a guest terminal's output until the end.

use std::fs::File;
use std::io;
use std::sync::Arc;

use futures_util::{FutureExt, StreamExt, future, stream};
use rustix::fs::{Mode, OFlags};
use rustix::io::{FdFlags, fcntl_setfd};
use rustix::process::{Pid, Signal, kill_process};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use rustix::termios::{Winsize, tcsetwinsize};
use sandbox_backend::{Channel, Chunk, Error, Result, TerminalSize};
use tokio_util::io::ReaderStream;

pub(super) struct Terminal(File);

impl Terminal {
    /// Our end, and the one for msb.
    pub(super) fn open(size: TerminalSize) -> io::Result<(Self, File)> {
        let near = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY)?;
        fcntl_setfd(&near, FdFlags::CLOEXEC)?;
        grantpt(&near)?;
        unlockpt(&near)?;
        let far = rustix::fs::open(
            ptsname(&near, [])?,
            OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC,
            Mode::empty(),
        )?;
        let terminal = Self(near.into());
        terminal.resize(size)?;
        Ok((terminal, far.into()))
    }

    /// Adds the terminal's input and output to the channel of the msb process `pid`.
    pub(super) fn connect(self, mut channel: Channel, pid: u32) -> Result<Channel> {
        let end = || self.0.try_clone().map(tokio::fs::File::from_std);
        // A read fails with EIO once msb has closed its end.
        let output = ReaderStream::new(end()?)
            .scan((), |(), read| future::ready(read.ok().map(|bytes| Ok(Chunk::Stdout(bytes)))));
        channel.output = stream::select(output, channel.output).boxed();
        channel.stdin = Some(Box::pin(end()?));
        let msb = pid.try_into().ok().and_then(Pid::from_raw);
        channel.resize = Some(Arc::new(move |size| {
            // This is not msb's controlling terminal, so the kernel does not tell it.
            let told = self
                .resize(size)
                .and_then(|()| Ok(msb.map_or(Ok(()), |msb| kill_process(msb, Signal::WINCH))?));
            future::ready(told.map_err(Error::from)).boxed()
        }));
        Ok(channel)
    }

    fn resize(&self, size: TerminalSize) -> io::Result<()> {
        Ok(tcsetwinsize(
            &self.0,
            Winsize { ws_row: size.rows, ws_col: size.columns, ws_xpixel: 0, ws_ypixel: 0 },
        )?)
    }
}
