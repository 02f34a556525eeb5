//! Copying in without the guest's help. The backend writes over files in place, so it gets only a
//! stream that is known to be whole, and is never cut short.

use std::collections::{BTreeSet, HashMap};
use std::fs::File;
use std::io::{self, Seek};
use std::path::{Path, PathBuf};

use host_system::files::slashed;
use sandbox_spec::GuestPath;
use tar::{Builder, Header};
use tokio::io::{AsyncWriteExt, BufReader};

use super::inbound::Target;
use super::mismatch;
use super::pack::NEW;
use crate::background::{blocking, finish};
use crate::guest::Guest;
use crate::transfer::{consume, entry, produce, read_tar};
use crate::{Error, ErrorKind, FileKind, Reader, Result};

const STICKY: u32 = 0o1000;

/// What becomes of an entry whose path the guest already has.
enum Existing {
    /// The entry is left out, so that the folder stays as it is.
    Untouched,
    /// It takes the mode of this header, and unless an owner is named, its owner too.
    Like(Box<Header>),
}

/// The first entry of a download, which describes the path itself.
pub(super) struct Described {
    pub(super) header: Header,
    pub(super) link_target: Option<PathBuf>,
}

impl Guest {
    pub(super) async fn upload_from_outside(&self, target: Target, tar: Reader) -> Result<()> {
        let spool = spool(tar, &self.instance.folder).await?;
        let (spool, folders) = blocking(move || folders_in(&spool).map(|it| (spool, it))).await?;
        let existing = self.survey(&target, folders).await?;
        let guest = self.clone();
        finish(async move {
            let tar = produce(move |out| address(spool, out, &target, &existing));
            guest.backend.outside_copies()?.upload(&guest.instance, tar).await
        })
        .await
    }

    pub(super) async fn describe(&self, path: &GuestPath) -> Result<Described> {
        consume(self.backend.outside_copies()?.download(&self.instance, path).await?, |tar| {
            let mut archive = read_tar(tar);
            let first = archive.entries()?.next().ok_or_else(entry::cut_short)??;
            let link_target = first.link_name()?.map(|target| target.into_owned());
            Ok(Described { header: first.header().clone(), link_target })
        })
        .await
    }

    /// Asks about the copy's folders and its top. A question for each file would take too long.
    async fn survey(
        &self,
        target: &Target,
        folders: BTreeSet<PathBuf>,
    ) -> Result<HashMap<PathBuf, Existing>> {
        let mut existing = HashMap::new();
        let top = Some(&target.name).filter(|name| target.keeps && !folders.contains(*name));
        for name in folders.iter().chain(top) {
            let is_in_new_folder = name.parent().is_some_and(|it| !existing.contains_key(it));
            let in_guest = slashed(name);
            let Some(text) = in_guest.to_str().filter(|_| !is_in_new_folder) else { continue };
            let path = target.folder.join(text)?;
            let kind = match text {
                "" => FileKind::Folder,
                _ => self.backend.outside_copies()?.file_kind(&self.instance, &path).await?,
            };
            let is_claimed = target.owner.is_some()
                && name.starts_with(&target.name)
                && path != GuestPath::root();
            let fate = match (kind, folders.contains(name)) {
                (FileKind::File, true) => return Err(mismatch(path, "a file", "a folder")),
                (FileKind::File, false) => {
                    Existing::Like(self.describe(&path).await?.header.into())
                }
                (FileKind::Folder, true) if is_claimed => {
                    let header = self.describe(&path).await?.header;
                    if header.entry_type().is_dir() && header.mode()? & STICKY == 0 {
                        Existing::Like(header.into())
                    } else {
                        Existing::Untouched
                    }
                }
                (FileKind::Folder, true) => Existing::Untouched,
                _ => continue,
            };
            existing.insert(name.clone(), fate);
        }
        Ok(existing)
    }
}

async fn spool(tar: Reader, folder: &Path) -> Result<File> {
    let file = tempfile::tempfile_in(folder).map_err(Error::at(folder))?;
    let mut file = tokio::fs::File::from_std(file);
    tokio::io::copy_buf(&mut BufReader::with_capacity(256 << 10, tar), &mut file).await?;
    file.flush().await?;
    Ok(file.into_std().await)
}

/// The copy's folders, by their names below the one that receives it.
fn folders_in(mut spool: &File) -> io::Result<BTreeSet<PathBuf>> {
    spool.rewind()?;
    let mut folders = BTreeSet::new();
    for found in tar::Archive::new(spool).entries_with_seek()? {
        let found = found?;
        if found.header().entry_type().is_dir() {
            folders.extend(found.path()?.strip_prefix(NEW).map(Path::to_owned));
        }
    }
    Ok(folders)
}

/// Writes the spool out with each entry under its path from the guest's root.
fn address(
    mut spool: File,
    out: &mut dyn io::Write,
    target: &Target,
    existing: &HashMap<PathBuf, Existing>,
) -> Result<()> {
    let rename = |name: &Path| {
        let name =
            name.strip_prefix(NEW).map_err(|it| Error::new(ErrorKind::Io, it.to_string()))?;
        Ok(Path::new(&target.folder.as_str()[1..]).iter().chain(name).collect())
    };
    spool.rewind()?;
    let mut tar = Builder::new(out);
    for found in read_tar(io::BufReader::with_capacity(256 << 10, spool)).entries()? {
        let found = found?;
        let mut header = found.header().clone();
        match found.path()?.strip_prefix(NEW).map(|name| existing.get(name)) {
            Err(_) | Ok(Some(Existing::Untouched)) => continue,
            Ok(Some(Existing::Like(old))) => {
                header.set_mode(old.mode()? & 0o7777);
                if target.owner.is_none() {
                    header.set_uid(old.uid()?);
                    header.set_gid(old.gid()?);
                }
            }
            Ok(None) => {}
        }
        entry::append_renamed(&mut tar, header, found, rename)?;
    }
    Ok(tar.finish()?)
}
