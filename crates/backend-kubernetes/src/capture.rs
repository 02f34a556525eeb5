//! Reading a guest's changed files, as they were at one moment.

use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::path::Path;

use futures_util::{TryStreamExt, stream};
use guest_protocol::log::last_lines;
use image_layers::guest::{Changes, Listing, Unsaved};
use kubernetes_api::guest;
use sandbox_backend::background::{blocking, within};
use sandbox_backend::transfer::consume;
use sandbox_backend::{Channel, Chunk, Error, ErrorKind, Exec, Instance, Reader, Result};
use sandbox_spec::GuestPath;
use tokio_util::io::StreamReader;

use crate::Kubernetes;

/// The note that lists the guest's files before its first command.
const AT_START: &str = "files";

/// The note that says why there is no such list.
const UNLISTED: &str = "unlisted";

/// Room for some millions of files.
const LISTING_LIMIT: usize = 512 << 20;

/// A command that starts while the guest is frozen keeps running, and can spoil an attempt.
const TRIES: usize = 3;

/// How much of a guest a layer holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Extent {
    Changes,
    Whole,
}

impl Kubernetes {
    /// A guest that cannot list its files still runs. Only its checkpoints are refused.
    pub(crate) async fn note_files(&self, sandbox: &Instance, volumes: &[GuestPath]) -> Result<()> {
        match self.list(sandbox, volumes).await {
            Ok(listing) => sandbox.write_note(AT_START, &listing),
            Err(error)
                if matches!(error.kind(), ErrorKind::MissingTool | ErrorKind::CommandFailed) =>
            {
                sandbox.remove_note(AT_START)?;
                sandbox.write_note(UNLISTED, error.to_string().as_bytes())
            }
            Err(error) => Err(error),
        }
    }

    /// Writes a layer's tar to the file `to`, and returns the files that the guest started with.
    pub(crate) async fn capture_layer(
        &self,
        sandbox: &Instance,
        volumes: &[GuestPath],
        extent: Extent,
        to: &Path,
    ) -> Result<Listing> {
        let start = parse(sandbox.note(AT_START)?.ok_or_else(|| unlisted(sandbox))?).await?;
        for _ in 0..TRIES {
            let hold = self.hold_still(sandbox).await?;
            let read = self.read_held(sandbox, volumes, &start, extent, to);
            let read = within(self.timeouts.transfer, "reading the files", read).await;
            let released =
                within(self.timeouts.call, "letting the guest run on", release(hold)).await;
            if read? {
                return released.map(|()| start);
            }
        }
        let message = "the files kept changing while they were saved; start no command meanwhile";
        Err(Error::new(ErrorKind::CommandFailed, message))
    }

    /// Returns whether the files stayed unchanged meanwhile.
    async fn read_held(
        &self,
        sandbox: &Instance,
        volumes: &[GuestPath],
        start: &Listing,
        extent: Extent,
        to: &Path,
    ) -> Result<bool> {
        let before = parse(self.list(sandbox, volumes).await?).await?;
        let changes = match extent {
            Extent::Changes => Changes::between(start, &before),
            Extent::Whole => Changes::whole(start, &before),
        };
        let written = self.write_layer(sandbox, changes.map_err(unsaved)?, to).await;
        let after = parse(self.list(sandbox, volumes).await?).await?;
        if after.has_same_files(&before) { written.map(|()| true) } else { Ok(false) }
    }

    async fn write_layer(&self, sandbox: &Instance, changes: Changes, to: &Path) -> Result<()> {
        let mut targets = self.print(sandbox, guest::read_links(), changes.links()).await?;
        let mut links = Vec::new();
        tokio::io::copy(&mut targets, &mut links).await?;
        let contents = self.print(sandbox, guest::read_files(), changes.files()).await?;
        let mut file = BufWriter::new(File::create(to).map_err(Error::at(to))?);
        consume(contents, move |contents: &mut dyn Read| {
            changes.write_layer(&links, contents, &mut file)?;
            Ok(file.flush()?)
        })
        .await
    }

    /// What `script` prints for these names. If it fails, so does the last read.
    async fn print(
        &self,
        sandbox: &Instance,
        script: Vec<String>,
        names: Vec<u8>,
    ) -> Result<Reader> {
        if names.is_empty() {
            return Ok(Box::pin(tokio::io::empty()));
        }
        let process = self.guest(sandbox).spawn(Exec::system(script).input(names)).await?;
        let pieces =
            stream::try_unfold((process, Vec::new()), async |(mut process, mut complaints)| {
                while let Some(chunk) = process.next().await? {
                    match chunk {
                        Chunk::Stdout(bytes) => return Ok(Some((bytes, (process, complaints)))),
                        Chunk::Stderr(bytes) if complaints.len() < 4096 => complaints.extend(bytes),
                        Chunk::Stderr(_) => {}
                    }
                }
                require_clean(process.wait().await?.code(), &complaints).map(|()| None)
            });
        Ok(Box::pin(StreamReader::new(pieces.map_err(io::Error::other::<Error>))))
    }

    async fn list(&self, sandbox: &Instance, volumes: &[GuestPath]) -> Result<Vec<u8>> {
        let script = Exec::system(guest::list_files(volumes)).output_limit(LISTING_LIMIT);
        let output = self.guest(sandbox).run(script.timeout(self.timeouts.boot)).await?;
        require_clean(output.code(), &output.stderr).map(|()| output.stdout)
    }

    /// The guest's processes stay stopped until the channel's input ends, or the channel is dropped.
    async fn hold_still(&self, sandbox: &Instance) -> Result<Channel> {
        let mut hold = self.open_as_root(sandbox, guest::hold_still(), true, None).await?;
        match within(self.timeouts.call, "stopping the guest", hold.output.try_next()).await? {
            Some(Chunk::Stdout(_)) => Ok(hold),
            other => {
                let said = other.map(|chunk| last_lines(chunk.bytes())).unwrap_or_default();
                Err(Error::new(
                    ErrorKind::CommandFailed,
                    format!("cannot hold the guest still{said}"),
                ))
            }
        }
    }
}

async fn release(mut hold: Channel) -> Result<()> {
    hold.stdin = None;
    while hold.output.try_next().await?.is_some() {}
    hold.exit.await.map(drop)
}

/// `find` and `xargs` do not pass on each failure, so any error output counts as one.
fn require_clean(code: Option<i32>, complaints: &[u8]) -> Result<()> {
    let (kind, advice) = match code {
        Some(0) if complaints.is_empty() => return Ok(()),
        Some(127) => (ErrorKind::MissingTool, "use an image that has that program"),
        Some(_) => (ErrorKind::CommandFailed, "let the guest's root read them, or remove them"),
        None => (ErrorKind::Timeout, "allow a boot more time"),
    };
    let said = last_lines(complaints);
    Err(Error::new(kind, format!("cannot read all of the guest's files{said}\n{advice}")))
}

async fn parse(listing: Vec<u8>) -> Result<Listing> {
    blocking(move || Listing::parse(&listing).map_err(unsaved)).await
}

fn unsaved(cause: Unsaved) -> Error {
    Error::of(ErrorKind::Unsupported, cause)
}

fn unlisted(sandbox: &Instance) -> Error {
    let reason = match sandbox.note(UNLISTED) {
        Ok(reason) => reason.unwrap_or_else(|| b"its list is gone".to_vec()),
        Err(unreadable) => return unreadable,
    };
    let reason = String::from_utf8_lossy(&reason);
    let message =
        format!("a checkpoint needs a list of the files from the sandbox's start: {reason}");
    Error::new(ErrorKind::MissingTool, message)
}
