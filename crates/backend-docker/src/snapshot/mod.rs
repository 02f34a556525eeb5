//! Disk checkpoints. Each is one image: a commit of the container, under a layer of its volumes.
//!
//! The image declares no volume, so a restore shares those files until it writes to them.

mod chain;
mod guest_tar;
mod layers;
mod stand_in;
mod volume_files;
mod volumes;

use std::path::Path;

use bollard::models::ContainerConfig;
use bollard::query_parameters::CommitContainerOptions;
use checkpoint_registry::Id;
use checkpoint_registry::store::UNSETTLED;
use sandbox_backend::{Captured, Error, ErrorKind, Instance, Pause, Result, Saved, unless};
use sandbox_spec::GuestPath;
use serde::Deserialize;
use serde_json::{Map, Value};

use self::volumes::Volumes;
use super::Docker;

pub(crate) use self::volume_files::{VolumeFile, volume_files};

const REPOSITORY: &str = "sandkeep-checkpoint";

/// Tells our commits from the layers of the image that they began with.
const COMMENT: &str = "sandkeep checkpoint";

/// Lists, as JSON, the folders of a restored container that were its source's volumes.
pub(super) const VOLUMES_LABEL: &str = "sandkeep.volumes";

pub(crate) fn tag(id: Id) -> String {
    format!("{REPOSITORY}:{id}")
}

/// The commit's own tag, until the volumes lie on top of it.
fn root_tag(id: Id) -> String {
    format!("{REPOSITORY}:{id}-root")
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Container {
    id: String,
    image: String,
    config: Map<String, Value>,
    mounts: Option<Vec<MountPoint>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct MountPoint {
    r#type: String,
    name: Option<String>,
    destination: String,
    #[serde(rename = "RW")]
    is_writable: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Image {
    architecture: Option<String>,
    os: Option<String>,
    variant: Option<String>,
    size: Option<u64>,
    #[serde(rename = "RootFS")]
    root: RootFs,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct RootFs {
    layers: Option<Vec<String>>,
}

impl Docker {
    pub(super) async fn snapshot(
        &self,
        sandbox: &Instance,
        into: Saved<'_>,
        pause: &dyn Pause,
    ) -> Result<Captured> {
        let found = self.api.inspect_container(&self.container(sandbox).await?, None).await;
        let container: Container = self.narrow(found)?;
        let image: Image = self.narrow(self.api.inspect_image(&container.image).await)?;
        let flattens = self.should_flatten(sandbox, &container, &image).await?;
        let id = into.artifact.id;
        let work = async {
            pause.begin().await?;
            let (volumes, layers) = match self.volumes(sandbox, &container).await {
                Ok(volumes) if volumes.saved.is_empty() && !flattens => {
                    self.commit(sandbox, &tag(id)).await?;
                    return pause.end().await.map(|()| captured(&container, volumes, true));
                }
                Ok(volumes)
                    if !volumes.saved.is_empty() && self.quirks().await?.download_loses_owners =>
                {
                    self.capture_by_stand_in(sandbox, &container, into, flattens).await?
                }
                Ok(volumes) => {
                    let layers = self.capture_layers(sandbox, &volumes, into, flattens).await?;
                    (volumes, layers)
                }
                Err(error) if error.kind() == ErrorKind::Backend => {
                    self.capture_by_stand_in(sandbox, &container, into, flattens).await?
                }
                Err(error) => return Err(error),
            };
            pause.end().await?;
            let captured = captured(&container, volumes, layers.hold_volumes);
            let base = if flattens {
                image.bare(&container)
            } else {
                self.on_commit(&container, id).await?
            };
            self.load_stack(base, layers.files, tag(id)).await?;
            self.remove_scaffolding(id).await.map(|()| captured)
        };
        unsettled(into.folder, work).await
    }

    async fn commit(&self, sandbox: &Instance, tag: &str) -> Result<()> {
        let options = CommitContainerOptions {
            container: Some(self.container(sandbox).await?),
            repo: Some(REPOSITORY.to_owned()),
            tag: tag.split_once(':').map(|(_, tag)| tag.to_owned()),
            comment: Some(COMMENT.to_owned()),
            pause: false,
            ..Default::default()
        };
        let committed = self.slow_api.commit_container(options, ContainerConfig::default()).await;
        committed.map(drop).map_err(self.about(sandbox))
    }

    pub(super) async fn has_snapshot(&self, saved: Saved<'_>) -> Result<bool> {
        Ok(volume_files(saved).all(|(_, file)| file.path().is_file())
            && self.inspect_image(&tag(saved.artifact.id)).await?.is_some())
    }

    pub(super) async fn snapshot_bytes(&self, saved: Saved<'_>) -> Result<Option<u64>> {
        let found = self.narrow::<Image>(self.api.inspect_image(&tag(saved.artifact.id)).await);
        let tars = saved.folder_bytes().await?;
        Ok(unless(ErrorKind::ImageMissing, found)?.and_then(|image| Some(image.size? + tars)))
    }

    pub(super) async fn remove_snapshot(&self, id: Id) -> Result<()> {
        self.remove_image(&tag(id)).await?;
        self.remove_scaffolding(id).await
    }

    /// Removes what a capture needs only while it is under way.
    async fn remove_scaffolding(&self, id: Id) -> Result<()> {
        self.remove_stand_in(id).await?;
        self.remove_image(&root_tag(id)).await
    }
}

/// Runs `work`, which makes an image. The engine may finish that after this process has died.
pub(crate) async fn unsettled<T>(
    folder: &Path,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    let mark = folder.join(UNSETTLED);
    std::fs::File::create(&mark).map_err(Error::at(&mark))?;
    let result = work.await;
    let is_unanswered =
        |error: &Error| matches!(error.kind(), ErrorKind::Timeout | ErrorKind::Unavailable);
    if !result.as_ref().is_err_and(is_unanswered) {
        std::fs::remove_file(&mark).map_err(Error::at(&mark))?;
    }
    result
}

/// The saved volumes come first, so that each keeps the number of its tar.
fn captured(container: &Container, volumes: Volumes, in_image: bool) -> Captured {
    let label = container.config.get("Labels").and_then(|labels| labels[VOLUMES_LABEL].as_str());
    let earlier = label.and_then(|list| serde_json::from_str::<Vec<String>>(list).ok());
    let mut all: Vec<GuestPath> = volumes.saved.into_iter().map(|volume| volume.declared).collect();
    let apart = if in_image { 0 } else { all.len() };
    for volume in earlier.iter().flatten().flat_map(|path| path.parse()) {
        if !all.contains(&volume) {
            all.push(volume);
        }
    }
    Captured::new(all.clone(), all[apart..].to_vec())
}
