//! Unpacking what a guest sent, which may be hostile.

use std::fs;
use std::io::{self, Read};
use std::path::Path;

use sandbox_spec::GuestPath;
use tar::Archive;
use tokio_util::io::SyncIoBridge;

use crate::backend::Reader;
use crate::background::blocking;
use crate::{Error, ErrorKind, Result};

const READ_LIMIT: u64 = 64 << 20;

/// Runs a blocking reader beside the runtime. If the stream broke, that is the failure reported.
pub(crate) async fn consume<T: Send + 'static>(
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

/// Unpacks beside `destination`, so that a copy which fails leaves nothing, and then moves in.
pub(super) fn tree(tar: &mut dyn Read, source: &GuestPath, destination: &Path) -> Result<()> {
    let destination = std::path::absolute(destination).map_err(Error::at(destination))?;
    let folder = if destination.is_dir() {
        &destination
    } else {
        destination.parent().unwrap_or(&destination)
    };
    fs::create_dir_all(folder).map_err(Error::at(folder))?;
    let staging = tempfile::Builder::new()
        .prefix(".sandkeep-")
        .tempdir_in(folder)
        .map_err(Error::at(folder))?;

    // The tar crate keeps entries inside the folder, links included, and drops setuid bits.
    let unpacked = Archive::new(&mut *tar).unpack(staging.path());
    // The sender's own failure comes after its last byte, and explains more.
    io::copy(tar, &mut io::sink())?;
    unpacked.map_err(Error::at(&destination))?;

    let name = source.split().map_or("", |(_, name)| name);
    move_over(&staging.path().join(name), &destination).map_err(Error::at(&destination))
}

/// A link at the destination is replaced, never followed: an earlier copy may have put it there.
fn move_over(from: &Path, to: &Path) -> io::Result<()> {
    let is_folder = |path: &Path| path.symlink_metadata().is_ok_and(|found| found.is_dir());
    if !(is_folder(from) && is_folder(to)) {
        return fs::rename(from, to);
    }
    fs::read_dir(from)?.try_for_each(|child| {
        child.and_then(|child| move_over(&child.path(), &to.join(child.file_name())))
    })
}

pub(super) fn file(tar: &mut dyn Read) -> Result<Vec<u8>> {
    let mut archive = Archive::new(&mut *tar);
    let entry = archive
        .entries()?
        .next()
        .transpose()?
        .filter(|entry| entry.header().entry_type().is_file());
    let mut entry = entry.ok_or_else(|| {
        Error::new(ErrorKind::Invalid, "it is not a plain file; copy it out instead")
    })?;
    if entry.size() > READ_LIMIT {
        return Err(Error::new(
            ErrorKind::LimitExceeded,
            "it is over the limit of 64 MiB; copy it out instead",
        ));
    }
    let mut bytes = vec![0; entry.size() as usize];
    entry.read_exact(&mut bytes)?;
    io::copy(tar, &mut io::sink())?;
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use tar::{Builder, EntryType, Header};

    #[test]
    fn a_link_in_the_stream_cannot_lead_a_write_outside() {
        let (outside, target) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let mut tar = Builder::new(Vec::new());
        let mut header = Header::new_gnu();
        header.set_size(0);
        header.set_entry_type(EntryType::Symlink);
        tar.append_link(&mut header, "out/link", outside.path()).unwrap();
        header.set_entry_type(EntryType::Regular);
        tar.append_data(&mut header, "out/link/planted", &[][..]).unwrap();

        let tar = tar.into_inner().unwrap();
        assert!(
            super::tree(&mut &tar[..], &"/out".parse().unwrap(), &target.path().join("out"))
                .is_err()
        );
        assert_eq!(
            outside.path().read_dir().unwrap().count() + target.path().read_dir().unwrap().count(),
            0
        );
    }
}
