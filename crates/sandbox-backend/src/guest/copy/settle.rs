//! Moving a staged copy to its place on the host, by the rules of `cp -R`.

use std::collections::BTreeMap;
use std::fs::{self, File, Metadata};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use host_system::files::{self, Stat, set_mode, set_owner, staging_in};

use super::mismatch;
use crate::{Error, ErrorKind, Result, if_present};

/// The modes that staged folders get once they are in place.
pub(super) type FolderModes = BTreeMap<PathBuf, u32>;

/// `is_named` says that the user wrote `destination` out, so that a link there is their own.
pub(super) fn tree(
    staged: &Path,
    destination: &Path,
    is_named: bool,
    modes: &FolderModes,
) -> Result<()> {
    let at = Error::at(destination);
    if is_named && staged.is_file() && is_stream(destination) {
        return write_stream(staged, destination).map_err(at);
    }
    let top = if !destination.is_symlink() {
        destination.to_owned()
    } else if is_named {
        let message = format!("{} is a link that leads nowhere; remove it", destination.display());
        destination.canonicalize().map_err(|_| Error::new(ErrorKind::Invalid, message))?
    } else {
        let folder = destination.parent().unwrap_or(destination).canonicalize().map_err(&at)?;
        target_within(destination, &folder).unwrap_or(destination.to_owned())
    };
    // If the top is still a link, it is one that must not be followed.
    let fence = if top.is_symlink() { None } else { top.canonicalize().ok() };
    for is_rehearsal in [true, false] {
        Merge { fence: fence.as_deref(), modes, is_rehearsal }.entry(staged, &top)?;
    }
    Ok(())
}

struct Merge<'a> {
    /// A link is followed only if it stays in here: an earlier copy may have planted it.
    fence: Option<&'a Path>,
    modes: &'a FolderModes,
    /// Only looks for conflicts.
    is_rehearsal: bool,
}

impl Merge<'_> {
    fn entry(&self, from: &Path, to: &Path) -> Result<()> {
        let at = Error::at(to);
        let new = from.symlink_metadata().map_err(&at)?;
        let old = if_present(to.symlink_metadata()).map_err(&at)?;
        if to.is_symlink()
            && (new.is_file() || new.is_dir())
            && let Some(target) = self.fence.and_then(|fence| target_within(to, fence))
        {
            return self.entry(from, &target);
        }
        match old {
            Some(old) if old.is_dir() && new.is_dir() => {
                for child in children(from).map_err(&at)? {
                    self.entry(&from.join(&child), &to.join(&child))?;
                }
                Ok(())
            }
            Some(old) if old.is_dir() => Err(mismatch(to.display(), "a folder", "a file")),
            Some(old) if new.is_dir() => {
                let is = if old.is_symlink() { "a link out of the copy" } else { "a file" };
                Err(mismatch(to.display(), is, "a folder"))
            }
            _ if self.is_rehearsal => Ok(()),
            Some(old) if new.is_file() && old.is_file() => replace(from, to, &old).map_err(at),
            Some(old) if new.is_file() && Stat::of(&old).is_device() => {
                write_stream(from, to).map_err(at)
            }
            _ => rename(from, to).and_then(|()| self.close_folders(from, to)).map_err(at),
        }
    }

    /// Gives the folders that came from `from` their own modes, the deepest first.
    fn close_folders(&self, from: &Path, to: &Path) -> io::Result<()> {
        let later = self.modes.range(from.to_owned()..);
        let below: Vec<_> =
            later.map_while(|(path, mode)| Some((path.strip_prefix(from).ok()?, *mode))).collect();
        below.into_iter().rev().try_for_each(|(name, mode)| set_mode(&to.join(name), mode))
    }
}

fn target_within(link: &Path, fence: &Path) -> Option<PathBuf> {
    link.canonicalize().ok().filter(|target| target.starts_with(fence))
}

fn children(folder: &Path) -> io::Result<Vec<PathBuf>> {
    fs::read_dir(folder)?.map(|child| Ok(child?.file_name().into())).collect()
}

/// A device, a FIFO, or one of our descriptors such as `/dev/stdout`.
fn is_stream(path: &Path) -> bool {
    let is_descriptor = path.is_symlink()
        && ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"].iter().any(|it| path.starts_with(it));
    path.metadata().is_ok_and(|found| !found.is_dir() && (is_descriptor || !found.is_file()))
}

fn write_stream(from: &Path, to: &Path) -> io::Result<()> {
    io::copy(&mut open_staged(from)?, &mut File::create(to)?).map(drop)
}

/// Puts a file in an old one's place, with its mode and owner.
fn replace(from: &Path, to: &Path, old: &Metadata) -> io::Result<()> {
    let swap = |new: &Path| {
        set_owner(new, Stat::of(old).owner)?;
        set_mode(new, Stat::of(old).mode & 0o777)?;
        rename(new, to)
    };
    // A staged file's other names must not get this one's mode.
    let has_other_names = Stat::of(&from.metadata()?).has_other_names;
    let swapped = if has_other_names { with_twin(from, to, swap) } else { swap(from) };
    match swapped {
        Err(cause) if is_refusal(&cause) => overwrite(from, to, old.len()),
        swapped => swapped,
    }
}

/// Whether a folder takes no new file, or a file is a mount point or cannot be given away.
pub(super) fn is_refusal(cause: &io::Error) -> bool {
    use io::ErrorKind::{PermissionDenied, ReadOnlyFilesystem, ResourceBusy};
    matches!(cause.kind(), PermissionDenied | ReadOnlyFilesystem | ResourceBusy)
}

/// Writes in place. What the file grows by goes first, so that a full disk leaves it as it was.
fn overwrite(from: &Path, to: &Path, old_size: u64) -> io::Result<()> {
    let (mut new, mut old) = (open_staged(from)?, File::options().write(true).open(to)?);
    new.seek(SeekFrom::Start(old_size))?;
    old.seek(SeekFrom::Start(old_size))?;
    if let Err(cause) = io::copy(&mut new, &mut old) {
        return old.set_len(old_size).and(Err(cause));
    }
    new.rewind()?;
    old.rewind()?;
    io::copy(&mut (&new).take(old_size), &mut old)?;
    old.set_len(new.metadata()?.len())
}

fn rename(from: &Path, to: &Path) -> io::Result<()> {
    match files::replace(from, to) {
        Err(cause) if cause.kind() == io::ErrorKind::CrossesDevices => {
            with_twin(from, to, |twin| files::replace(twin, to))
        }
        renamed => renamed,
    }
}

/// Hands `place` a copy of `from` that lies beside `to`.
fn with_twin(from: &Path, to: &Path, place: impl Fn(&Path) -> io::Result<()>) -> io::Result<()> {
    let staging = staging_in(to.parent().unwrap_or(to))?;
    let twin = staging.path().join("twin");
    duplicate(from, &twin).and_then(|()| place(&twin))
}

fn duplicate(from: &Path, to: &Path) -> io::Result<()> {
    let found = from.symlink_metadata()?;
    if found.is_symlink() {
        files::make_link(&from.read_link()?, to)
    } else if found.is_dir() {
        fs::create_dir(to)?;
        children(from)?.iter().try_for_each(|child| duplicate(&from.join(child), &to.join(child)))
    } else if found.is_file() {
        let mut file = File::create_new(to)?;
        io::copy(&mut open_staged(from)?, &mut file)?;
        file.set_modified(found.modified()?)?;
        set_owner(to, Stat::of(&found).owner)?;
        file.set_permissions(found.permissions())
    } else {
        files::make_fifo(to, Stat::of(&found).mode & 0o777)
    }
}

/// Opens a file that this process wrote, even if its mode forbids reading.
fn open_staged(path: &Path) -> io::Result<File> {
    let mode = Stat::of(&path.metadata()?).mode & 0o777;
    set_mode(path, mode | 0o400)?;
    let file = File::open(path)?;
    set_mode(path, mode).map(|()| file)
}
