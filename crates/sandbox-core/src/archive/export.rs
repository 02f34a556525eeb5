//! Writing a checkpoint to one file, which appears whole or not at all.

use std::collections::HashMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use checkpoint_registry::Checkpoint;
use checkpoint_registry::archive::{self, ARTIFACT, Fingerprint, Manifest, needs};

use super::files::{Meter, Private, naming};
use super::porter;
use crate::backend::Saved;
use crate::background::{blocking, random_id};
use crate::{Client, Error, ErrorKind, Result};

/// An archive that was written.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Exported {
    /// Its absolute path.
    pub path: PathBuf,
    /// Its size.
    pub bytes: u64,
    /// Its SHA-256.
    pub sha256: Fingerprint,
}

impl Client {
    /// Writes a checkpoint with its image and volumes to `file`, replacing that atomically.
    ///
    /// The file holds the sandbox's env and data in the clear, so only its owner can read it.
    pub async fn export(
        &self,
        checkpoint: &Checkpoint,
        file: impl AsRef<Path>,
    ) -> Result<Exported> {
        let path = destination(file.as_ref())?;
        let (checkpoint, lease) = self.lease(checkpoint).await?;
        let backend = self.holder_of(&checkpoint, &lease).await?;
        let porter = porter(&*backend)?;

        // Beside the destination, for the rename; and recorded first, for `prune`.
        let id = random_id();
        let partial = path.with_file_name(format!(".sandkeep-{id}.partial"));
        let adopted = partial.clone();
        let scratch = self
            .store(move |store| {
                let scratch = store.scratch(id)?;
                scratch.adopt(&adopted).map(|()| scratch)
            })
            .await?;
        let mut out = Private::create_as(&partial, &path)?;

        let (manifest, artifact) = (Manifest::of(&checkpoint), scratch.folder().join(ARTIFACT));
        let saved = Saved { artifact: &checkpoint.artifact, folder: lease.folder() };
        let volumes = porter.save(saved, &artifact, self.progress()).await?;
        let mut members: HashMap<_, _> = manifest.volume_members().zip(volumes).collect();
        members.insert(ARTIFACT.to_owned(), artifact);

        let total = members.values().map(|file| Ok(file.metadata()?.len())).sum::<Result<_>>().ok();
        let (meter, _waiting) =
            Meter::new(self.progress(), format!("writing {}", path.display()), total);
        let (sha256, scratch) = blocking(move || {
            let mut done = 0;
            let sha256 = archive::write(&mut out, &manifest, |name| {
                let path = members.get(name).ok_or(std::io::ErrorKind::NotFound)?;
                let file = File::open(path).map_err(naming(path))?;
                let length = file.metadata()?.len();
                done += length;
                Ok((length, meter.watch(file, done - length)))
            })?;
            out.sync()?;
            Ok::<_, Error>((sha256, scratch))
        })
        .await?;

        if !needs(&checkpoint.config).is_empty() {
            self.store(move |store| store.record_export(sha256)).await?;
        }
        blocking(move || {
            let _until_renamed = scratch;
            publish(&partial, &path).map_err(Error::at(&path)).map(|bytes| Exported {
                path,
                bytes,
                sha256,
            })
        })
        .await
    }
}

/// Follows a link, and refuses what a rename would destroy or could not replace.
fn destination(file: &Path) -> Result<PathBuf> {
    let is_folder_name = file.as_os_str().as_encoded_bytes().ends_with(b"/");
    match file.metadata() {
        Ok(found) if found.is_file() => file.canonicalize().map_err(Error::at(file)),
        Err(_) if !is_folder_name => std::path::absolute(file).map_err(Error::at(file)),
        _ => Err(Error::new(
            ErrorKind::Invalid,
            format!("{} is not a plain file; name a file to write", file.display()),
        )),
    }
}

fn publish(partial: &Path, path: &Path) -> std::io::Result<u64> {
    let bytes = partial.metadata()?.len();
    fs::rename(partial, path)?;
    path.parent().map_or(Ok(()), |folder| File::open(folder)?.sync_all()).map(|()| bytes)
}
