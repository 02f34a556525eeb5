//! Single entries of a tar stream.

use std::io::{self, Read, Write};
use std::path::{Component, Path, PathBuf};

use guest_protocol::pax::Normalized;
use host_system::files::slashed;
use tar::{Archive, Builder, Entry, Header};

use crate::{Error, ErrorKind, Result};

/// Opens a tar stream with each name as it was written, which [`Archive::new`] alone does not.
pub fn read_tar<R: Read>(tar: R) -> Archive<Normalized<R>> {
    Archive::new(Normalized::new(tar))
}

/// An entry's name with no leading `/` and no `.`. It is empty for the archive's top.
pub(crate) fn plain(name: &Path) -> Result<PathBuf> {
    if name.components().any(|part| part == Component::ParentDir) {
        let message = format!("the tar stream's entry {name:?} has `..` in its name");
        return Err(Error::new(ErrorKind::Invalid, message));
    }
    Ok(name.components().filter(|part| matches!(part, Component::Normal(_))).collect())
}

/// Keeps the target byte for byte, which the tar crate would tidy.
pub(crate) fn append_link(
    tar: &mut Builder<impl Write>,
    mut header: Header,
    name: &Path,
    target: &Path,
) -> io::Result<()> {
    header.set_size(0);
    header.as_old_mut().linkname.fill(0);
    match header.set_link_name_literal(target.as_os_str().as_encoded_bytes()) {
        Ok(()) => tar.append_data(&mut header, name, io::empty()),
        Err(_too_long) => tar.append_link(&mut header, name, target),
    }
}

/// Passes an entry on under `header` and another name. A hard link's target is renamed too.
pub fn append_renamed(
    tar: &mut Builder<impl Write>,
    mut header: Header,
    entry: Entry<'_, impl Read>,
    rename: impl Fn(&Path) -> Result<PathBuf>,
) -> Result<()> {
    let name = rename(&entry.path()?)?;
    // The first part of the old name would stay in front of a short new one.
    if let Some(ustar) = header.as_ustar_mut() {
        ustar.prefix.fill(0);
    }
    header.as_old_mut().name.fill(0);
    let kind = header.entry_type();
    match entry.link_name()? {
        Some(target) if kind.is_symlink() => append_link(tar, header, &name, &target)?,
        Some(target) if kind.is_hard_link() => {
            append_link(tar, header, &name, &slashed(&rename(&target)?))?;
        }
        _ => {
            let size = entry.size();
            header.set_size(size);
            let mut content = entry.take(size);
            tar.append_data(&mut header, name, &mut content)?;
            if content.limit() > 0 {
                return Err(cut_short());
            }
        }
    }
    Ok(())
}

pub(crate) fn cut_short() -> Error {
    Error::new(ErrorKind::Invalid, "the tar stream was cut short; check the program that wrote it")
}
