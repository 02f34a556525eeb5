//! Changes as an image layer. The headers are made here, so the guest needs no `tar`.

use std::io::{self, Read, Write};

use guest_protocol::listing::{Kind, Stat};
use guest_protocol::pax::Member;
use tar::{Builder, EntryType};

use super::Changes;
use super::changes::Step;
use crate::paths::{OPAQUE, join, mark, split, whiteout};

impl Changes {
    /// Writes the layer's tar, from what the guest printed for [`Self::links`] and [`Self::files`].
    ///
    /// If those are longer or shorter than was listed, the error is [`io::ErrorKind::InvalidData`].
    pub fn write_layer(
        &self,
        targets: &[u8],
        mut contents: impl Read,
        to: impl Write,
    ) -> io::Result<()> {
        let mut tar = Builder::new(to);
        let mut targets = targets.split_inclusive(|byte| *byte == 0);
        for (path, step) in &self.steps {
            match step {
                Step::Delete => {
                    let (folder, name) = split(path).ok_or_else(mismatch)?;
                    mark(&mut tar, &whiteout(folder, name))?;
                }
                Step::Replace(stat) => {
                    member(path, stat, b"")?.write(&mut tar, io::empty())?;
                    mark(&mut tar, &join(path, OPAQUE))?;
                }
                Step::HardLink(stat, first) => {
                    let mut link = member(path, stat, &first[1..])?;
                    link.header.set_entry_type(EntryType::Link);
                    link.write(&mut tar, io::empty())?;
                }
                Step::Write(stat) if stat.kind() == Kind::Link => {
                    let target = targets.next().and_then(|target| target.strip_suffix(b"\0"));
                    let target = target.ok_or_else(mismatch)?;
                    member(path, stat, target)?.write(&mut tar, io::empty())?;
                }
                Step::Write(stat) => {
                    let mut member = member(path, stat, b"")?;
                    member.size = if stat.kind() == Kind::File { stat.size } else { 0 };
                    let mut content = (&mut contents).take(member.size);
                    member.write(&mut tar, &mut content)?;
                    if content.limit() > 0 {
                        return Err(mismatch());
                    }
                }
            }
        }
        if targets.next().is_some() || contents.read(&mut [0])? > 0 {
            return Err(mismatch());
        }
        tar.finish()
    }
}

fn member(path: &[u8], stat: &Stat, link: &[u8]) -> io::Result<Member> {
    let mut member = Member::file(&path[1..], 0);
    member.link = link.to_vec();
    let header = &mut member.header;
    header.set_entry_type(match stat.kind() {
        Kind::Fifo => EntryType::Fifo,
        Kind::Character => EntryType::Char,
        Kind::Folder => EntryType::Directory,
        Kind::Block => EntryType::Block,
        Kind::Link => EntryType::Symlink,
        Kind::File | Kind::Socket => EntryType::Regular,
    });
    header.set_mode(stat.mode & 0o7777);
    header.set_uid(stat.owner.0.into());
    header.set_gid(stat.owner.1.into());
    header.set_mtime(stat.modified.try_into().unwrap_or(0));
    header.set_device_major(stat.device.0)?;
    header.set_device_minor(stat.device.1)?;
    Ok(member)
}

fn mismatch() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "the files are not as they were listed")
}
