//! Keeping a list of what is copied in before a start, so that a diff can tell it from later changes.

use std::io::{self, Read, Write};

use guest_protocol::diff::{Copied, Sum};
use guest_protocol::listing::Stat;
use host_system::files::slashed;
use sha2::{Digest, Sha256};
use tar::{Archive, Entry, EntryType};

use super::inbound::Target;
use super::pack::NEW;
use crate::guest::Guest;
use crate::transfer::transform;
use crate::{Error, ErrorKind, Reader, Result};

/// The note that holds the list.
const COPIED: &str = "copied";

impl Guest {
    /// The same guest, noting each file that it copies in for [`Guest::noted_copies`].
    #[must_use]
    pub fn noting_copies(self) -> Self {
        Self { notes_copies: true, ..self }
    }

    /// The copies that were noted, oldest first.
    pub fn noted_copies(&self) -> Result<Vec<Copied>> {
        let Some(note) = self.instance.note(COPIED)? else { return Ok(Vec::new()) };
        let message = "the list of the files that it began with is damaged; name a checkpoint";
        Copied::decode(&note).ok_or_else(|| Error::new(ErrorKind::Store, message))
    }

    pub(super) fn noted(&self, target: &Target, tar: Reader) -> Reader {
        if !self.notes_copies {
            return tar;
        }
        let (instance, mut copied) =
            (self.instance.clone(), Copied::into_folder(target.folder.as_str()));
        transform(tar, move |from, to| {
            let mut tar = Archive::new(Tee { from, to });
            for entry in tar.entries()? {
                let mut entry = entry?;
                if let Ok(name) = entry.path()?.strip_prefix(NEW).map(ToOwned::to_owned) {
                    let (stat, sum) = describe(&mut entry)?;
                    copied.add(slashed(&name).as_os_str().as_encoded_bytes(), stat, sum);
                }
            }
            io::copy(&mut tar.into_inner(), &mut io::sink())?;
            let earlier = instance.note(COPIED)?.unwrap_or_default();
            instance.write_note(COPIED, &[earlier, copied.encode()].concat())
        })
    }
}

fn describe(entry: &mut Entry<'_, impl Read>) -> io::Result<(Stat, Sum)> {
    let (header, mut stat, mut hasher) = (entry.header().clone(), Stat::default(), Sha256::new());
    let kind = match header.entry_type() {
        EntryType::Directory => 0o04,
        EntryType::Fifo => 0o01,
        EntryType::Symlink => 0o12,
        _ => 0o10,
    };
    stat.mode = kind << 12 | header.mode()?;
    stat.owner = (header.uid()? as u32, header.gid()? as u32);
    stat.modified = header.mtime()? as i64;
    stat.size = io::copy(entry, &mut hasher)?;
    if let Some(target) = entry.link_name_bytes() {
        stat.size = target.len() as u64;
        hasher.update([&target, &b"\n"[..]].concat());
    }
    let mut sum = [0; 64];
    write!(&mut sum[..], "{:x}", hasher.finalize()).map(|()| (stat, sum))
}

/// Passes on all that is read.
struct Tee<'a> {
    from: &'a mut dyn Read,
    to: &'a mut dyn Write,
}

impl Read for Tee<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.from.read(buffer)?;
        self.to.write_all(&buffer[..count]).map(|()| count)
    }
}
