//! Packing host files for a guest. They keep their modes and times, and belong to root.

use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use bytes::Bytes;
use futures_util::stream;
use sandbox_spec::GuestPath;
use tar::{Builder, Header};
use tokio::sync::mpsc;
use tokio_util::io::StreamReader;

use crate::backend::Reader;
use crate::{Error, ErrorKind, Result};

/// Runs a blocking writer beside the runtime. Its failure is the reader's last word.
pub(crate) fn produce(write: impl FnOnce(&mut dyn Write) -> Result<()> + Send + 'static) -> Reader {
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

/// With `merges`, the destination is a folder that keeps its own owner and mode.
pub(super) fn tree(
    out: &mut dyn Write,
    source: &Path,
    destination: &GuestPath,
    merges: bool,
) -> Result<()> {
    let mut tar = Builder::new(out);
    let name = Path::new(&destination.as_str()[1..]);
    if merges { append_children(&mut tar, source, name) } else { append(&mut tar, source, name) }?;
    Ok(tar.finish()?)
}

pub(super) fn file(destination: &GuestPath, bytes: &[u8], mode: u32) -> Result<Vec<u8>> {
    let mut header = header(mode, jiff::Timestamp::now().as_second());
    header.set_size(bytes.len() as u64);
    let mut tar = Builder::new(Vec::new());
    tar.append_data(&mut header, &destination.as_str()[1..], bytes)?;
    Ok(tar.into_inner()?)
}

fn header(mode: u32, modified: i64) -> Header {
    let mut header = Header::new_gnu();
    header.set_mode(mode & 0o7777);
    header.set_mtime(modified.try_into().unwrap_or(0));
    header.set_uid(0);
    header.set_gid(0);
    header.set_size(0);
    header
}

fn append(tar: &mut Builder<impl Write>, source: &Path, name: &Path) -> Result<()> {
    let found = source.symlink_metadata().map_err(Error::at(source))?;
    let mut header = header(found.mode(), found.mtime());
    if found.is_symlink() {
        header.set_entry_type(tar::EntryType::Symlink);
        Ok(tar.append_link(&mut header, name, source.read_link().map_err(Error::at(source))?)?)
    } else if found.is_dir() {
        header.set_entry_type(tar::EntryType::Directory);
        tar.append_data(&mut header, name, io::empty())?;
        append_children(tar, source, name)
    } else if found.is_file() {
        header.set_size(found.len());
        let mut content = File::open(source).map_err(Error::at(source))?.take(found.len());
        tar.append_data(&mut header, name, &mut content).map_err(Error::at(source))?;
        match content.limit() {
            0 => Ok(()),
            _ => Err(Error::new(
                ErrorKind::Io,
                format!("{} shrank while it was copied; try again", source.display()),
            )),
        }
    } else {
        Err(Error::new(
            ErrorKind::Invalid,
            format!("{} is not a file, folder or link; move it away", source.display()),
        ))
    }
}

fn append_children(tar: &mut Builder<impl Write>, folder: &Path, name: &Path) -> Result<()> {
    fs::read_dir(folder).map_err(Error::at(folder))?.try_for_each(|child| {
        let child = child.map_err(Error::at(folder))?;
        append(tar, &child.path(), &name.join(child.file_name()))
    })
}
