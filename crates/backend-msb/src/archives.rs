//! Archives: one snapshot with its image, as `msb snapshot save` writes it.
//!
//! A snapshot records its mounts' guest paths. msb binds none unless a restore names a source for
//! it or passes `--dangerously-inherit-resources`, which ours never do.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use checkpoint_registry::Scope;
use msb_classify::snapshot::{Descriptor, QCOW2_HEADER_LIMIT, is_confined};
use sandbox_backend::abilities::{Archives, Compression, Loaded};
use sandbox_backend::background::blocking;
use sandbox_backend::{Action, Backend, Error, ErrorKind, Reporter, Result, Saved, async_trait};
use sandbox_spec::ImageRef;

use crate::errors::refused;
use crate::{Msb, snapshot};

#[async_trait]
impl Archives for Msb {
    async fn save(
        &self,
        saved: Saved<'_>,
        to: &Path,
        compression: Compression,
        progress: &Reporter,
    ) -> Result<Vec<PathBuf>> {
        self.save_snapshot(&snapshot::find(saved.folder)?, to, compression, progress)
            .await
            .map(|()| Vec::new())
    }

    async fn save_foreign(&self, reference: &str, to: &Path, progress: &Reporter) -> Result<()> {
        self.save_snapshot(Path::new(reference), to, Compression::Default, progress).await
    }

    async fn load(
        &self,
        from: &Path,
        volumes: &[PathBuf],
        into: Saved<'_>,
        progress: &Reporter,
    ) -> Result<Loaded> {
        if !volumes.is_empty() {
            return Err(bad("it has volumes, which no checkpoint on msb has"));
        }
        progress.step(Action::Load.on("the snapshot"));
        let group = format!("sk-{}", into.artifact.id).parse()?;
        let printed = self
            .transfer(&msb_cmd::snapshot::load(from, into.folder, &group).map_err(refused)?)
            .await?;
        let folder = into.folder.to_owned();
        let descriptor = blocking(move || {
            let snapshot = only_snapshot(&folder, &printed.stdout)?;
            check_disks(&snapshot).map(|()| snapshot.join("snapshot.json"))
        })
        .await?;
        let json = tokio::fs::read_to_string(&descriptor).await.map_err(Error::at(&descriptor))?;
        let descriptor = Descriptor::parse(&json).map_err(bad)?;
        // Otherwise processes could resume while we report a cold boot.
        if descriptor.holds_memory() == (into.artifact.scope == Scope::Disk) {
            return Err(bad("it and the manifest disagree on whether it holds memory"));
        }

        let image: ImageRef = descriptor.image.reference.parse().map_err(bad)?;
        // Only for its defaults and the note, so a host that cannot boot can still import.
        let known = self.image(&image).await.ok().flatten();
        let known = known.filter(|known| known.digest == descriptor.image.manifest_digest);
        let note = format!(
            "msb will know this checkpoint's image as {image}; `msb pull --force {image}` gets \
             the registry's own before anything else runs under that name"
        );
        let notes = known.is_none().then_some(note).into_iter().collect();
        let mut loaded = Loaded::new(known.unwrap_or_default());
        (loaded.image, loaded.notes) = (Some(image), notes);
        Ok(loaded)
    }
}

impl Msb {
    async fn save_snapshot(
        &self,
        snapshot: &Path,
        to: &Path,
        compression: Compression,
        progress: &Reporter,
    ) -> Result<()> {
        progress.step(Action::Save.on("the snapshot"));
        let call = msb_cmd::snapshot::save(snapshot, to, compression == Compression::Default)
            .map_err(refused)?;
        self.transfer(&call).await.map(drop)
    }
}

/// An artifact is found by its folder alone, so that must hold the snapshot msb named and no other.
fn only_snapshot(folder: &Path, stdout: &str) -> Result<PathBuf> {
    let found = snapshot::find(folder)?;
    let printed =
        msb_classify::artifact_path(stdout).and_then(|path| Path::new(path).canonicalize().ok());
    let siblings = found.with_file_name("").read_dir()?.flatten();
    let count = siblings.filter(|member| member.path().join("snapshot.json").is_file()).count();
    if count != 1 || printed != Some(found.canonicalize()?) {
        return Err(bad("it holds more than one snapshot"));
    }
    Ok(found)
}

/// A qcow2 header can name a host file, which whatever opens the disk would read for the guest.
fn check_disks(path: &Path) -> Result<()> {
    if path.symlink_metadata()?.is_dir() {
        return path.read_dir()?.try_for_each(|child| check_disks(&child?.path()));
    }
    let mut header = Vec::new();
    if path.extension().is_some_and(|extension| extension == "qcow2") {
        File::open(path)?.take(QCOW2_HEADER_LIMIT).read_to_end(&mut header)?;
        if !is_confined(&header) {
            return Err(bad("one of its disks refers to a file outside it"));
        }
    }
    Ok(())
}

fn bad(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::BadArchive, format!("its artifact cannot be used: {cause}"))
}
