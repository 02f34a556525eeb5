//! A checkpoint's image when a commit alone is not enough: it has volumes, or is flattened.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek};
use std::path::Path;

use checkpoint_registry::Id;
use docker_api::inspection::Inspection;
use docker_api::reply::Image;
use futures_util::TryStreamExt;
use image_layers::{Blob, Folder, Hashing, Layer, NotLayerable, Stack, saved_layers};
use jiff::Timestamp;
use sandbox_backend::background::blocking;
use sandbox_backend::transfer::{consume, produce};
use sandbox_backend::{Error, ErrorKind, Instance, Reader, Result, Saved};
use sandbox_spec::GuestPath;
use tokio_util::io::StreamReader;

use super::guest_tar::Depth;
use super::root_tag;
use super::volumes::{Volumes, below};
use crate::Docker;

const BUFFER: usize = 256 << 10;

/// A layer on its way to a file with no name, which a kill cannot leave behind.
type Spool = Layer<Hashing<BufWriter<File>>>;

/// What was read while the container was paused.
pub(super) struct Layers {
    pub(super) files: Vec<(Blob, File)>,
    /// If not, each volume has a tar of its own.
    pub(super) hold_volumes: bool,
}

/// An image for the platform of `image`, with the container's settings and no layers yet.
pub(super) fn new_stack(image: &Image, container: &Inspection) -> Stack {
    let mut stack = Stack::default();
    stack.settings.clone_from(&container.config);
    stack.platform = image.platform();
    stack.created = Some(Timestamp::now().to_string());
    stack
}

impl Docker {
    pub(super) async fn capture_layers(
        &self,
        sandbox: &Instance,
        volumes: &Volumes,
        into: Saved<'_>,
        flattens: bool,
    ) -> Result<Layers> {
        // One after the other. To read a volume, the engine briefly makes a folder in the root,
        // which would fail a commit or end up in it.
        let root = match flattens {
            true => Some(self.root_layer(sandbox, volumes, into.folder).await?),
            false => self.commit(sandbox, &root_tag(into.artifact.id)).await.map(|()| None)?,
        };
        let (top, hold_volumes) = match self.volumes_layer(sandbox, volumes, into.folder).await? {
            Ok(layer) => (layer, true),
            // Nothing can be uploaded to such a container, so it could never be restored.
            Err(cause) if sandbox.record.config.read_only => return Err(cannot_hold(cause)),
            Err(_) => {
                self.save_volume_files(sandbox, volumes, into).await.map(|()| (None, false))?
            }
        };
        Ok(Layers { files: root.into_iter().chain(top).collect(), hold_volumes })
    }

    pub(super) async fn root_layer(
        &self,
        sandbox: &Instance,
        volumes: &Volumes,
        folder: &Path,
    ) -> Result<(Blob, File)> {
        let chunks = self.slow_api.export_container(&self.container(sandbox).await?);
        let tar = Box::pin(StreamReader::new(
            chunks.map_err(self.about(sandbox)).map_err(io::Error::other),
        ));
        let hidden: Vec<_> = volumes.saved.iter().map(|volume| volume.real.to_string()).collect();
        let added =
            add(spool(folder)?, tar, move |layer, tar| layer.add_root(tar, &hidden)).await?;
        close(added.map_err(cannot_hold)?).await
    }

    pub(super) async fn volumes_layer(
        &self,
        sandbox: &Instance,
        volumes: &Volumes,
        folder: &Path,
    ) -> Result<Result<Option<(Blob, File)>, NotLayerable>> {
        let outermost = volumes.outermost();
        if outermost.is_empty() {
            return Ok(Ok(None));
        }
        let mut layer = spool(folder)?;
        for volume in &outermost {
            // A folder that lies in another volume comes with that one's files.
            let is_held = |path: &GuestPath| {
                let is_foreign = volumes.foreign.iter().any(|mount| path.is_within(mount));
                !is_foreign && outermost.iter().any(|other| path.is_within(other))
            };
            for parent in parents(volume).into_iter().filter(|parent| !is_held(parent)) {
                let tar = self.pack_with_owners(sandbox, &parent, Depth::FolderAlone).await?;
                layer.add_folder(
                    &consume(tar, move |tar| Ok(Folder::read(parent.as_str(), tar)?)).await?,
                )?;
            }
            let (path, foreign) = (volume.to_string(), below(volume, &volumes.foreign));
            let tar = self.pack_with_owners(sandbox, volume, Depth::Whole).await?;
            match add(layer, tar, move |layer, tar| layer.add_volume(&path, tar, &foreign)).await? {
                Ok(longer) => layer = longer,
                Err(cause) => return Ok(Err(cause)),
            }
        }
        close(layer).await.map(Some).map(Ok)
    }

    /// An image with the commit's layers and none of its volumes.
    pub(super) async fn on_commit(&self, container: &Inspection, id: Id) -> Result<Stack> {
        let commit = self.image_details(&root_tag(id)).await?;
        let mut stack = new_stack(&commit, container);
        stack.lower = commit.layers().to_vec();
        stack.lists_lower = self.quirks().await?.load_needs_every_layer;
        if self.engine().await?.has_containerd_store() {
            let saved = self.image_tar(&root_tag(id));
            stack.lower_blobs = consume(saved, |tar| Ok(saved_layers(tar)?)).await?;
        }
        Ok(stack)
    }

    pub(super) async fn load_stack(
        &self,
        stack: Stack,
        layers: Vec<(Blob, File)>,
        tag: String,
    ) -> Result<()> {
        let layers = layers
            .into_iter()
            .map(|(blob, file)| (blob, BufReader::with_capacity(BUFFER, file)))
            .collect();
        self.load(produce(move |out| Ok(stack.write(&tag, layers, out)?))).await.map(drop)
    }
}

fn spool(folder: &Path) -> Result<Spool> {
    let file = tempfile::tempfile_in(folder).map_err(Error::at(folder))?;
    Ok(Layer::new(Hashing::new(BufWriter::with_capacity(BUFFER, file))))
}

async fn add(
    mut layer: Spool,
    tar: Reader,
    add: impl FnOnce(&mut Spool, &mut dyn Read) -> io::Result<()> + Send + 'static,
) -> Result<Result<Spool, NotLayerable>> {
    consume(tar, move |tar| match add(&mut layer, tar) {
        Ok(()) => Ok(Ok(layer)),
        Err(cause) => Ok(Err(cause.downcast()?)),
    })
    .await
}

async fn close(layer: Spool) -> Result<(Blob, File)> {
    blocking(move || {
        let (file, blob) = layer.finish()?.finish();
        let mut file = file.into_inner()?;
        file.rewind().map(|()| (blob, file))
    })
    .await
}

/// The folders above `path`, outermost first, without the root.
fn parents(path: &GuestPath) -> Vec<GuestPath> {
    let parent = |path: &GuestPath| path.split().map(|(parent, _)| parent);
    let mut parents: Vec<_> = std::iter::successors(parent(path), parent).collect();
    parents.pop();
    parents.reverse();
    parents
}

pub(super) fn cannot_hold(cause: NotLayerable) -> Error {
    Error::new(ErrorKind::Unsupported, format!("{cause}; rename or remove it"))
}
