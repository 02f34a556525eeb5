//! Writing a checkpoint to one file, which appears whole or not at all.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use checkpoint_registry::Checkpoint;
use checkpoint_registry::archive::{self, ARTIFACT, Fingerprint, Manifest};
use checkpoint_registry::store::Scratch;
use host_system::files;
use sandbox_backend::Saved;
use sandbox_backend::abilities::Compression;
use sandbox_backend::background::{blocking, random_id};
use sandbox_backend::transfer::{Meter, PrivateFile, naming};
use sandbox_types::{Action, Step};

use super::archives_of;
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
    /// Writes a checkpoint with its image and volumes to `file`, replacing that only once the
    /// new one has been read back.
    ///
    /// The file holds the sandbox's env and data in the clear, so only its owner can read it.
    pub async fn export(
        &self,
        checkpoint: &Checkpoint,
        file: impl AsRef<Path>,
    ) -> Result<Exported> {
        let path = destination(file.as_ref())?;
        // Beside the destination, for the rename; and recorded first, for `prune`.
        let id = random_id();
        let partial = path.with_file_name(format!(".sandkeep-{id}.partial"));
        let adopted = partial.clone();
        let scratch = self
            .home
            .store(move |store| {
                let scratch = store.scratch(id)?;
                scratch.adopt(&adopted).map(|()| scratch)
            })
            .await?;
        let out = PrivateFile::create_as(&partial, &path)?;
        let step = Action::Write.on(path.display());
        let (sha256, mut out, scratch) = self.write_archive(checkpoint, out, scratch, step).await?;

        let (meter, _waiting) =
            Meter::new(&self.home.progress, Action::Check.on(path.display()), None);
        blocking(move || {
            let _until_renamed = scratch;
            out.sync()?;
            let read_back =
                archive::read(meter.watch(File::open(&partial)?, 0), |_| Ok(io::sink()));
            if read_back?.fingerprint != sha256 {
                let message = format!(
                    "{} did not read back as it was written; check the disk",
                    partial.display()
                );
                return Err(Error::new(ErrorKind::Io, message));
            }
            let bytes = publish(&partial, &path).map_err(Error::at(&path))?;
            Ok(Exported { path, bytes, sha256 })
        })
        .await
    }

    /// Like [`Client::export`], to a stream such as stdout. Returns the archive's SHA-256.
    ///
    /// What was written before a failure is no archive, and an import refuses it.
    pub async fn export_to(
        &self,
        checkpoint: &Checkpoint,
        out: impl Write + Send + 'static,
    ) -> Result<Fingerprint> {
        let scratch = self.home.store(|store| store.scratch(random_id())).await?;
        let out = BufWriter::with_capacity(256 << 10, out);
        Ok(self.write_archive(checkpoint, out, scratch, Action::Write.on("the archive")).await?.0)
    }

    async fn write_archive<W: Write + Send + 'static>(
        &self,
        checkpoint: &Checkpoint,
        mut out: W,
        scratch: Scratch,
        step: Step,
    ) -> Result<(Fingerprint, W, Scratch)> {
        let lease = self.home.lease(checkpoint).await?;
        let backend = self.home.backend_with_state(checkpoint, &lease).await?;
        let (manifest, artifact) = (Manifest::of(checkpoint), scratch.folder().join(ARTIFACT));
        let saved = Saved::new(&checkpoint.artifact, lease.folder());
        let volumes = archives_of(&*backend)?
            .save(saved, &artifact, Compression::Default, &self.home.progress)
            .await?;
        let mut members: HashMap<_, _> = manifest.volume_members().zip(volumes).collect();
        members.insert(ARTIFACT.to_owned(), artifact);

        let total = members.values().map(|file| Ok(file.metadata()?.len())).sum::<Result<_>>().ok();
        let (meter, _waiting) = Meter::new(&self.home.progress, step, total);
        let written = blocking(move || {
            let mut done = 0;
            let sha256 = archive::write(&mut out, &manifest, |name| {
                let path = members.get(name).ok_or(io::ErrorKind::NotFound)?;
                let file = File::open(path).map_err(naming(path))?;
                let length = file.metadata()?.len();
                done += length;
                Ok((length, meter.watch(file, done - length)))
            })?;
            Ok::<_, Error>((sha256, out, scratch))
        })
        .await?;
        let sha256 = written.0;
        self.home.store(move |store| store.record_export(sha256)).await.map(|()| written)
    }
}

/// Follows a link, and refuses what a rename would destroy or could not replace.
fn destination(file: &Path) -> Result<PathBuf> {
    let is_folder_name = file.to_string_lossy().ends_with(std::path::is_separator);
    match file.metadata() {
        Ok(found) if found.is_file() => files::real_path(file).map_err(Error::at(file)),
        Err(_) if !is_folder_name => std::path::absolute(file).map_err(Error::at(file)),
        _ => Err(Error::new(
            ErrorKind::Invalid,
            format!("{} is not a plain file; name a file to write", file.display()),
        )),
    }
}

fn publish(partial: &Path, path: &Path) -> io::Result<u64> {
    let bytes = partial.metadata()?.len();
    fs::rename(partial, path)?;
    path.parent().map_or(Ok(()), files::sync).map(|()| bytes)
}
