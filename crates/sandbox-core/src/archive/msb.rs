//! msb's part: one snapshot with its image, as `msb snapshot save` writes it.
//!
//! A snapshot records its mounts' guest paths. msb binds none unless a restore names a source for
//! it or passes `--dangerously-inherit-resources`, which ours never do.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use checkpoint_registry::Scope;
use sandbox_spec::ImageRef;
use serde::Deserialize;

use super::{Loaded, Porter};
use crate::backend::{Backend, Reporter, Saved, async_trait};
use crate::background::blocking;
use crate::msb::{Msb, snapshot};
use crate::{Error, ErrorKind, Result};

/// What is needed of a `snapshot.json`.
#[derive(Deserialize)]
struct Descriptor {
    scope: String,
    image: Pinned,
}

#[derive(Deserialize)]
struct Pinned {
    reference: String,
    manifest_digest: String,
}

#[async_trait]
impl Porter for Msb {
    async fn save(&self, saved: Saved<'_>, to: &Path, progress: &Reporter) -> Result<Vec<PathBuf>> {
        self.save_snapshot(&snapshot::find(saved.folder)?, to, progress).await.map(|()| Vec::new())
    }

    async fn save_foreign(&self, reference: &str, to: &Path, progress: &Reporter) -> Result<()> {
        self.save_snapshot(Path::new(reference), to, progress).await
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
        progress.step("loading the snapshot");
        let group = format!("sk-{}", into.artifact.id).parse()?;
        let said = self.transfer(&msb_cmd::snapshot::load(from, into.folder, &group)?).await?;
        let folder = into.folder.to_owned();
        let descriptor = blocking(move || {
            let snapshot = only_snapshot(&folder, &said.stdout)?;
            check_disks(&snapshot).map(|()| snapshot.join("snapshot.json"))
        })
        .await?;
        let json = tokio::fs::read(&descriptor).await.map_err(Error::at(&descriptor))?;
        let Descriptor { scope, image: pinned } = serde_json::from_slice(&json).map_err(bad)?;
        // Otherwise processes could resume while we report a cold boot.
        if (scope == "file") != (into.artifact.scope == Scope::Disk) {
            return Err(bad("it and the manifest disagree on whether it holds memory"));
        }

        let image: ImageRef = pinned.reference.parse().map_err(bad)?;
        // Only for its defaults and the note, so a host that cannot boot can still import.
        let known = self.image(&image).await.ok().flatten();
        let known = known.filter(|known| known.digest == pinned.manifest_digest);
        let note = format!(
            "msb will know this checkpoint's image as {image}; `msb pull --force {image}` gets \
             the registry's own before anything else runs under that name"
        );
        let notes = known.is_none().then_some(note).into_iter().collect();
        Ok(Loaded { image: Some(image), defaults: known.unwrap_or_default(), notes })
    }
}

impl Msb {
    async fn save_snapshot(&self, snapshot: &Path, to: &Path, progress: &Reporter) -> Result<()> {
        progress.step("saving the snapshot");
        self.transfer(&msb_cmd::snapshot::save(snapshot, to)?).await.map(drop)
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
    const LARGEST_CLUSTER: u64 = 2 << 20;
    if path.symlink_metadata()?.is_dir() {
        return path.read_dir()?.try_for_each(|child| check_disks(&child?.path()));
    }
    let mut header = Vec::new();
    if path.extension().is_some_and(|extension| extension == "qcow2") {
        File::open(path)?.take(LARGEST_CLUSTER).read_to_end(&mut header)?;
        is_confined(&header).ok_or_else(|| bad("one of its disks refers to a file outside it"))?;
    }
    Ok(())
}

/// `Some` if a qcow2 image has no external data file, and any backing file lies beside it.
fn is_confined(header: &[u8]) -> Option<()> {
    const EXTERNAL_DATA: usize = 1 << 2;
    let number = |at: usize, width: usize| {
        let bytes = header.get(at..at + width)?;
        usize::try_from(bytes.iter().fold(0, |sum, byte| sum << 8 | u64::from(*byte))).ok()
    };
    let (version, name_at, name_length) = (number(4, 4)?, number(8, 8)?, number(16, 4)?);
    let backing = header.get(name_at..)?.get(..name_length)?;
    let has_external_data = version >= 3 && number(72, 8)? & EXTERNAL_DATA != 0;
    (!has_external_data && !backing.iter().any(|byte| b"/:".contains(byte))).then_some(())
}

fn bad(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::BadArchive, format!("its artifact cannot be used: {cause}"))
}

#[cfg(test)]
mod tests {
    use super::is_confined;

    #[test]
    fn a_disk_may_rest_only_on_a_file_beside_it() {
        let confined = |backing: &str, features: u8| {
            let mut header = [&[0; 104], backing.as_bytes()].concat();
            (header[7], header[15], header[19], header[79]) =
                (3, 104, backing.len() as u8, features);
            is_confined(&header).is_some()
        };
        assert!(confined("", 0) && confined("layer_1.raw", 1));
        assert!(!confined("/srv/disk", 0) && !confined("../disk", 0) && !confined("", 4));
        assert_eq!(is_confined(b"QFI"), None);
    }
}
