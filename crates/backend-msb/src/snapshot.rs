//! Snapshots, each alone in its group in an artifact's folder.

use std::path::{Path, PathBuf};

use checkpoint_registry::Scope;
use msb_cmd::snapshot;
use sandbox_backend::{Error, ErrorKind, Instance, Result, Saved, unless};

use crate::Msb;
use crate::errors::refused;
use crate::machine_name::machine;

/// The snapshot in an artifact's folder. No stored or imported path is ever followed.
pub(crate) fn find(folder: &Path) -> Result<PathBuf> {
    let children = |folder: PathBuf| {
        folder.read_dir().into_iter().flatten().flatten().map(|child| child.path())
    };
    let found = children(folder.to_owned())
        .flat_map(children)
        .find(|member| member.join("snapshot.json").is_file());
    found.ok_or_else(|| {
        Error::new(
            ErrorKind::ArtifactMissing,
            format!("there is no snapshot in {}", folder.display()),
        )
    })
}

impl Msb {
    pub(super) async fn snapshot(&self, sandbox: &Instance, into: Saved<'_>) -> Result<()> {
        let (machine, group) = (machine(sandbox)?, format!("sk-{}", into.artifact.id).parse()?);
        let call =
            snapshot::create(&machine, into.folder, &group, into.artifact.scope != Scope::Disk);
        let printed = self.transfer(&call.map_err(refused)?).await?;
        let printed = msb_classify::artifact_path(&printed.stdout)
            .and_then(|path| Path::new(path).canonicalize().ok());
        if printed != Some(find(into.folder)?.canonicalize()?) {
            return Err(Error::new(
                ErrorKind::Backend,
                format!("msb did not report a snapshot in {}", into.folder.display()),
            ));
        }
        Ok(())
    }

    pub(super) async fn remove_snapshot(&self, folder: &Path) -> Result<()> {
        let Ok(snapshot) = find(folder) else { return Ok(()) };
        unless(
            ErrorKind::ArtifactMissing,
            self.transfer(&snapshot::remove(&snapshot).map_err(refused)?).await,
        )
        .map(drop)
    }
}
