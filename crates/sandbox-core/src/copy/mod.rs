//! Copying files to and from a guest, as tar streams.

mod pack;
mod route;
mod unpack;

use std::io::{self, Cursor};
use std::path::Path;

use futures_util::stream;
use sandbox_spec::{CopyIn, GuestPath};
use tokio_util::io::StreamReader;

use self::route::{Located, Route};
use crate::backend::{FileKind, Reader};
use crate::guest::{Guest, script, succeeded};
use crate::{Chunk, Error, ErrorKind, Exit, Output, Process, Result};

pub(crate) use self::pack::produce;
pub(crate) use self::unpack::consume;

impl Guest {
    /// As with `cp -R`, a `guest` that is a folder gets the copy inside it.
    pub(crate) async fn copy_in(&self, copy: &CopyIn) -> Result<()> {
        let (host, guest) = (&*copy.host, &copy.guest);
        let source = host.canonicalize().map_err(Error::at(host))?;
        let Located { route, path, kind } = self.locate(guest).await?;
        let destination = match (kind, own_name(host)) {
            (FileKind::Folder, Some(name)) => path.join(&name.to_string_lossy())?,
            (FileKind::File, _) if source.is_dir() => {
                return Err(mismatch(guest, "a file", "a folder"));
            }
            _ => path.clone(),
        };
        let merges = kind == FileKind::Folder && destination == path;
        self.upload(
            route,
            guest,
            produce(move |out| pack::tree(out, &source, &destination, merges)),
        )
        .await
    }

    pub(crate) async fn write_file(
        &self,
        guest: &GuestPath,
        bytes: &[u8],
        mode: u32,
    ) -> Result<()> {
        match self.locate(guest).await? {
            Located { kind: FileKind::Folder, .. } => Err(mismatch(guest, "a folder", "a file")),
            Located { route, path, .. } => {
                self.upload(route, guest, Box::pin(Cursor::new(pack::file(&path, bytes, mode)?)))
                    .await
            }
        }
    }

    /// With `contents`, a folder's files go straight into `host`.
    pub(crate) async fn copy_out(
        &self,
        guest: &GuestPath,
        host: &Path,
        contents: bool,
    ) -> Result<()> {
        let (tar, located) = self.download(guest).await?;
        let name = guest.split().filter(|_| !contents).map(|(_, name)| name);
        let into_folder = host.is_dir()
            || (located.kind == FileKind::File
                && host.as_os_str().as_encoded_bytes().ends_with(b"/"));
        let destination =
            name.filter(|_| into_folder).map_or(host.to_owned(), |name| host.join(name));
        consume(tar, move |tar| unpack::tree(tar, &located.path, &destination)).await
    }

    pub(crate) async fn read_file(&self, guest: &GuestPath) -> Result<Vec<u8>> {
        let (tar, _) = self.download(guest).await?;
        consume(tar, unpack::file)
            .await
            .map_err(|error| error.context(format_args!("cannot read {guest}")))
    }

    async fn upload(&self, route: Route, guest: &GuestPath, tar: Reader) -> Result<()> {
        match route {
            Route::Outside => self.backend.upload(&self.instance, tar).await,
            Route::Inside => {
                // `cat` takes what tar leaves unread, so that tar's own failure is the one reported.
                let output = self
                    .run(script("tar -xof -; s=$?; cat >/dev/null; exit $s", &[]).stdin(tar))
                    .await?;
                succeeded(output, &format!("write {guest}")).map(drop)
            }
        }
    }

    async fn download(&self, guest: &GuestPath) -> Result<(Reader, Located)> {
        let located = self.locate(guest).await?;
        if located.kind == FileKind::Missing {
            return Err(Error::new(ErrorKind::NotFound, format!("the sandbox has no {guest}")));
        }
        let whole = || {
            Error::new(
                ErrorKind::Invalid,
                "cannot copy `/` out of a sandbox; name a folder below it",
            )
        };
        let (parent, name) = located.path.split().ok_or_else(whole)?;
        let tar = match located.route {
            Route::Outside => self.backend.download(&self.instance, &located.path).await?,
            Route::Inside => stdout_of(
                self.spawn(script(r#"cd "$1" && tar -cf - "./$2""#, &[parent.as_str(), name]))
                    .await?,
                guest,
            ),
        };
        Ok((tar, located))
    }
}

/// As with `cp`, `.` and `dir/.` stand for a folder's contents, and have no name of their own.
fn own_name(host: &Path) -> Option<&std::ffi::OsStr> {
    host.file_name().filter(|_| !host.as_os_str().as_encoded_bytes().ends_with(b"/."))
}

fn mismatch(guest: &GuestPath, is: &str, copy: &str) -> Error {
    Error::new(
        ErrorKind::Invalid,
        format!("{guest} is {is}, which {copy} cannot replace; choose another path"),
    )
}

/// The command's stdout, which ends in an error if the command fails.
fn stdout_of(process: Process, guest: &GuestPath) -> Reader {
    let state = (process, Vec::new(), format!("read {guest}"));
    let chunks = stream::try_unfold(state, async |(mut process, mut stderr, doing)| {
        loop {
            match process.next().await.map_err(io::Error::other)? {
                Some(Chunk::Stdout(bytes)) => return Ok(Some((bytes, (process, stderr, doing)))),
                Some(Chunk::Stderr(bytes)) if stderr.len() < 4096 => {
                    stderr.extend_from_slice(&bytes)
                }
                Some(Chunk::Stderr(_)) => {}
                None => break,
            }
        }
        let checked = |exit: Exit| succeeded(Output { exit, stdout: Vec::new(), stderr }, &doing);
        process.wait().await.and_then(checked).map(|_| None).map_err(io::Error::other)
    });
    Box::pin(StreamReader::new(chunks))
}
