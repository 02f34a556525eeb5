//! A root shell in a guest, which answers questions about its files.

use std::time::Duration;

use guest_protocol::SHELL;
use guest_protocol::diff::{Reply, Request, SETUP};
use guest_protocol::log::last_lines;
use sandbox_backend::background::{blocking, finish, within};
use sandbox_spec::GuestPath;
use tokio::io::{AsyncWriteExt, DuplexStream};

use crate::{Chunk, Error, ErrorKind, Exec, Process, Result, SandboxHandle};

/// Room for some millions of files.
const REPLY_LIMIT: usize = 512 << 20;

/// One exec serves all the questions, since an exec costs more than most of the answers.
pub(super) struct FileLister {
    process: Process,
    input: DuplexStream,
    timeout: Duration,
    pub(super) mounts: Vec<Vec<u8>>,
    /// With their links followed.
    pub(super) volumes: Vec<Vec<u8>>,
}

impl FileLister {
    pub(super) async fn open(sandbox: &SandboxHandle) -> Result<Self> {
        let (guest, instance) = (sandbox.running().await?, sandbox.instance());
        let (mut process, volumes) = tokio::try_join!(
            guest.spawn(Exec::system([SHELL]).piped_stdin()),
            sandbox.backend.mounted_volumes(&instance)
        )?;
        let input = process.take_stdin().expect("its input is piped");
        let timeout = sandbox.home.timeouts.transfer;
        let mut lister = Self { process, input, timeout, mounts: Vec::new(), volumes: Vec::new() };
        let places = Request::places(volumes.iter().map(GuestPath::as_str)).into_bytes();
        let reply = lister.exchange([SETUP.as_bytes(), &places].concat()).await?;
        (lister.mounts, lister.volumes) = (reply.mounts, reply.real);
        Ok(lister)
    }

    pub(super) async fn ask(&mut self, request: Request) -> Result<Reply> {
        match request.is_empty() {
            true => Ok(Reply::default()),
            false => self.exchange(request.into_bytes()).await,
        }
    }

    /// The shell ends with its input, so nobody need wait for that.
    pub(super) fn close(self) {
        let Self { mut process, timeout, .. } = self;
        drop(finish(async move { within(timeout, "ending a shell", process.wait()).await }));
    }

    async fn exchange(&mut self, request: Vec<u8>) -> Result<Reply> {
        // If the write fails the output ends too, and may say why.
        let both =
            async { tokio::join!(self.input.write_all(&request), read(&mut self.process)).1 };
        let output = within(self.timeout, "reading the guest's files", both).await?;
        let reply = blocking(move || Reply::parse(&output).ok_or_else(unreadable)).await?;
        match reply.trouble.is_empty() {
            true => Ok(reply),
            false => Err(failed(ErrorKind::CommandFailed, reply.trouble.join("\n").as_bytes())),
        }
    }
}

async fn read(process: &mut Process) -> Result<Vec<u8>> {
    let (mut output, mut complaints) = (Vec::new(), Vec::new());
    while !Reply::is_whole(&output) {
        match process.next().await? {
            Some(Chunk::Stdout(bytes)) => output.extend_from_slice(&bytes),
            Some(other) => complaints = other.bytes().to_vec(),
            None if process.wait().await?.code() == Some(127) => {
                let error = failed(ErrorKind::MissingTool, &complaints);
                return Err(error.noting("use an image that has that program"));
            }
            None => return Err(failed(ErrorKind::CommandFailed, &complaints)),
        }
        if output.len() > REPLY_LIMIT {
            let message = "the list of the guest's files is over the limit of 512 MiB";
            return Err(Error::new(ErrorKind::LimitExceeded, message));
        }
    }
    Ok(output)
}

fn failed(kind: ErrorKind, said: &[u8]) -> Error {
    Error::new(kind, format!("cannot read the guest's files{}", last_lines(said)))
}

pub(super) fn unreadable() -> Error {
    let message = "the guest's list of its files cannot be read; check its find and stat";
    Error::new(ErrorKind::CommandFailed, message)
}
