//! Where a container's volumes really are, once the links on the way to them are followed.

use std::pin::pin;

use bollard::query_parameters::{ContainerArchiveInfoOptions, DownloadFromContainerOptions};
use docker_api::inspection::{Inspection, MountPoint};
use futures_util::TryStreamExt;
use sandbox_backend::{Error, ErrorKind, Instance, Result};
use sandbox_spec::GuestPath;

use crate::Docker;
use crate::errors::status;

#[derive(PartialEq)]
pub(super) struct Volume {
    pub(super) name: Option<String>,
    /// As the image or the spec names it.
    pub(super) declared: GuestPath,
    pub(super) real: GuestPath,
}

pub(super) struct Volumes {
    /// Each that the guest can write to, in the order of their declared paths.
    pub(super) saved: Vec<Volume>,
    /// The real paths of the mounts whose files no checkpoint holds.
    pub(super) foreign: Vec<GuestPath>,
}

impl Volumes {
    /// The mounts below `folder`, whose files the engine's tar of it holds too.
    pub(super) fn mounts_below(&self, folder: &GuestPath) -> Vec<String> {
        let all = self.saved.iter().map(|volume| &volume.real).chain(&self.foreign);
        below(folder, all)
    }

    /// The volumes whose tars, without the foreign mounts, hold all the volumes' files once.
    pub(super) fn outermost(&self) -> Vec<&GuestPath> {
        let mut paths: Vec<_> = self.saved.iter().map(|volume| &volume.real).collect();
        paths.sort();
        paths.dedup();
        let holds = |outer: &GuestPath, inner: &GuestPath| {
            let is_between = |mount: &GuestPath| mount.is_within(outer) && inner.is_within(mount);
            outer != inner && inner.is_within(outer) && !self.foreign.iter().any(is_between)
        };
        paths.iter().copied().filter(|path| !paths.iter().any(|outer| holds(outer, path))).collect()
    }
}

pub(super) fn below<'a>(
    folder: &GuestPath,
    paths: impl IntoIterator<Item = &'a GuestPath>,
) -> Vec<String> {
    let inner = paths.into_iter().filter(|path| *path != folder && path.is_within(folder));
    inner.map(ToString::to_string).collect()
}

/// Whether a checkpoint holds the files of this mount.
pub(super) fn is_saved(mount: &MountPoint, sandbox: &Instance) -> bool {
    let mut tmpfs = sandbox.record.config.tmpfs.iter();
    mount.is_writable_volume() && !tmpfs.any(|tmpfs| tmpfs.guest.as_str() == mount.destination)
}

/// An image may declare `VOLUME data`, which the engine resolves from the root.
fn declared(mount: &MountPoint) -> Result<GuestPath> {
    Ok(GuestPath::root().join(&mount.destination)?)
}

impl Docker {
    pub(crate) async fn writable_volumes(&self, sandbox: &Instance) -> Result<Vec<GuestPath>> {
        let mounts = self.inspect(sandbox).await?.mounts;
        mounts.iter().filter(|mount| is_saved(mount, sandbox)).map(declared).collect()
    }

    pub(super) async fn volumes(
        &self,
        sandbox: &Instance,
        container: &Inspection,
    ) -> Result<Volumes> {
        let (saved, foreign): (Vec<_>, Vec<_>) =
            container.mounts.iter().partition(|mount| is_saved(mount, sandbox));
        let mut volumes = Volumes { saved: Vec::new(), foreign: Vec::new() };
        for mount in &saved {
            let declared = declared(mount)?;
            let real = self.resolve(sandbox, &declared).await?;
            if real == GuestPath::root() {
                return Err(Error::new(ErrorKind::Unsupported, "a volume at `/` cannot be saved"));
            }
            volumes.saved.push(Volume { name: mount.name.clone(), declared, real });
        }
        volumes.saved.sort_by(|one, other| one.declared.cmp(&other.declared));
        for mount in foreign.iter().filter(|_| !saved.is_empty()) {
            volumes.foreign.push(self.resolve(sandbox, &mount.destination.parse()?).await?);
        }
        Ok(volumes)
    }

    /// The engine tells where a link leads only when that is a path's last part.
    pub(crate) async fn resolve(&self, sandbox: &Instance, path: &GuestPath) -> Result<GuestPath> {
        let (container, mut real) = (self.container(sandbox).await?, GuestPath::root());
        for part in path.as_str().split('/').filter(|part| !part.is_empty()) {
            real = real.join(part)?;
            let options = ContainerArchiveInfoOptions { path: real.to_string() };
            match self.api.get_container_archive_info(&container, Some(options)).await {
                Ok(found) if !found.link_target.is_empty() => real = found.link_target.parse()?,
                Err(error) if status(&error) != Some(404) => {
                    // The reply to that HEAD has no body, so the same request as a GET gives the reason.
                    let options = DownloadFromContainerOptions { path: real.to_string() };
                    let download = self.api.download_from_container(&container, Some(options));
                    let error = pin!(download).try_next().await.err().unwrap_or(error);
                    return Err(self.failed(error).context(format_args!("cannot look at {real}")));
                }
                _ => {}
            }
        }
        Ok(real)
    }
}
