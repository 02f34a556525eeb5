//! Image layers made of a container's files, and a volume's tar moved to where it belongs.
//!
//! Every path here is absolute, with its links resolved. A damaged tar is an error of the kind
//! [`io::ErrorKind::InvalidData`].

use std::collections::BTreeSet;
use std::fmt;
use std::io::{self, Read, Write};

use guest_protocol::pax::{self, Member, NoMember};
use tar::{Builder, EntryType};

use crate::damaged;
use crate::paths::{OPAQUE, WHITEOUT};

/// A file that an engine would take for a deletion. It is the payload of an [`io::Error`].
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("an image cannot hold {0:?}, which Docker would take for a deletion")]
pub struct NotLayerable(String);

/// A folder's owner, mode and time, without its contents.
#[derive(Debug, Clone)]
pub struct Folder(Member);

impl Folder {
    /// Reads only the start of the tar that `docker cp` gives for the folder at `path`.
    pub fn read(path: &str, tar: impl Read) -> io::Result<Self> {
        let mut first = match Member::read(tar, &mut Vec::new())? {
            Ok(first) if first.kind() == EntryType::Directory => first,
            Ok(_) | Err(NoMember::EndMark) => {
                return Err(damaged(format!("{path} is not a folder")));
            }
            Err(cause) => return Err(cause.into()),
        };
        first.path = relative(path).into();
        Ok(Self(first))
    }
}

/// A layer, as it is written.
pub struct Layer<W: Write> {
    tar: Builder<W>,
    /// An engine refuses a layer that names a path twice.
    folders: BTreeSet<Vec<u8>>,
}

impl<W: Write> Layer<W> {
    /// A layer with nothing in it yet.
    pub fn new(to: W) -> Self {
        Self { tar: Builder::new(to), folders: BTreeSet::new() }
    }

    /// Adds a folder above a volume. Left out, it would become root's, with the mode 755.
    pub fn add_folder(&mut self, Folder(folder): &Folder) -> io::Result<()> {
        match self.folders.insert(folder.path.clone()) {
            true => folder.write(&mut self.tar, io::empty()),
            false => Ok(()),
        }
    }

    /// Adds the tar that `docker cp` gives for `path`, in place of all that lower layers have there.
    ///
    /// What lies at or below a path in `left_out` is not added.
    pub fn add_volume(
        &mut self,
        path: &str,
        tar: impl Read,
        left_out: &[String],
    ) -> io::Result<()> {
        each_member(tar, Some(path), left_out, |member, content| {
            require_layerable(member)?;
            member.write(&mut self.tar, content)?;
            if member.path == relative(path) {
                Member::file([&member.path[..], OPAQUE].join(&b'/'), 0)
                    .write(&mut self.tar, io::empty())?;
            }
            Ok(())
        })
    }

    /// Adds the tar that `docker export` gives, without what lies at or below a path in `left_out`.
    pub fn add_root(&mut self, tar: impl Read, left_out: &[String]) -> io::Result<()> {
        each_member(tar, None, left_out, |member, content| {
            require_layerable(member)?;
            member.write(&mut self.tar, content)
        })
    }

    /// Ends the tar, and returns its writer.
    pub fn finish(self) -> io::Result<W> {
        self.tar.into_inner()
    }
}

impl<W: Write> fmt::Debug for Layer<W> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Layer").finish_non_exhaustive()
    }
}

/// Copies a tar of one folder, so that it unpacks to `path` from the root, without `left_out`.
///
/// An engine refuses a link that leaves the folder that a tar is unpacked in, and none leaves the root.
pub fn move_volume(
    tar: impl Read,
    path: &str,
    left_out: &[String],
    to: impl Write,
) -> io::Result<()> {
    let mut moved = Builder::new(to);
    each_member(tar, Some(path), left_out, |member, content| {
        // The first release saved a volume behind a link as that link, which must not replace it.
        match member.path == relative(path) && member.kind() != EntryType::Directory {
            true => Ok(()),
            false => member.write(&mut moved, content),
        }
    })?;
    moved.finish()
}

/// Reads a tar to its end, and fails unless it is all there.
pub fn check_whole(tar: impl Read) -> io::Result<()> {
    read_whole(tar, |_, _| Ok(()))
}

/// Copies the tar of a guest's file or folder, so that all its names begin with `name`.
///
/// Podman calls a mount's own folder `/` unless the container is running.
pub fn name_top(tar: impl Read, name: &str, to: impl Write) -> io::Result<()> {
    let (mut named, mut is_nameless) = (Builder::new(to), None);
    let rename = |path: &[u8]| match path.strip_prefix(b"/").unwrap_or(path) {
        [] => name.as_bytes().to_vec(),
        rest => [name.as_bytes(), b"/", rest].concat(),
    };
    read_whole(tar, |mut member, content| {
        if *is_nameless.get_or_insert(member.path == b"/") {
            member.path = rename(&member.path);
            if member.kind().is_hard_link() {
                member.link = rename(&member.link);
            }
        }
        member.write(&mut named, content)
    })?;
    named.finish()
}

/// Visits each member, and fails if the tar lacks its end mark.
pub(crate) fn read_whole(
    tar: impl Read,
    mut visit: impl FnMut(Member, &mut dyn Read) -> io::Result<()>,
) -> io::Result<()> {
    let is_whole = pax::each_member(tar, |member, _, content| visit(member, content))?;
    if is_whole { Ok(()) } else { Err(NoMember::CutShort.into()) }
}

/// If `top` is given, it replaces the first part of each name.
fn each_member(
    tar: impl Read,
    top: Option<&str>,
    left_out: &[String],
    mut visit: impl FnMut(&Member, &mut dyn Read) -> io::Result<()>,
) -> io::Result<()> {
    let rename = |name: &[u8]| {
        let parts = name.split(|byte| *byte == b'/').filter(|part| !part.is_empty());
        let top = top.map(relative);
        let parts = parts.skip(top.iter().len());
        top.into_iter().chain(parts).collect::<Vec<_>>().join(&b'/')
    };
    let is_left_out = |name: &[u8]| {
        let mut rests = left_out.iter().filter_map(|path| name.strip_prefix(relative(path)));
        rests.any(|rest| matches!(rest, [] | [b'/', ..]))
    };
    read_whole(tar, |mut member, content| {
        member.path = rename(&member.path);
        if is_left_out(&member.path) {
            return Ok(());
        }
        if member.kind().is_hard_link() {
            member.link = rename(&member.link);
            if is_left_out(&member.link) {
                let name = String::from_utf8_lossy(&member.path);
                let cause = format!("/{name} is a hard link to a file that is not saved; copy it");
                return Err(io::Error::other(cause));
            }
        }
        visit(&member, content)
    })
}

/// overlayfs, too, has a mark for a deletion: a character device with the numbers 0 and 0.
fn require_layerable(Member { path, header, .. }: &Member) -> io::Result<()> {
    let is_zero = |number: io::Result<Option<u32>>| matches!(number, Ok(Some(0)));
    let is_mark = header.entry_type() == EntryType::Char
        && is_zero(header.device_major())
        && is_zero(header.device_minor());
    if is_mark || path.split(|byte| *byte == b'/').any(|part| part.starts_with(WHITEOUT)) {
        return Err(io::Error::other(NotLayerable(format!("/{}", String::from_utf8_lossy(path)))));
    }
    Ok(())
}

fn relative(path: &str) -> &[u8] {
    path.trim_matches('/').as_bytes()
}
