//! A push that lies on top of the last one, since each checkpoint of a container repeats its writes.

use std::fs;
use std::io::{self, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use checkpoint_registry::archive::Manifest;
use checkpoint_registry::image::{SOURCE_LABEL, take_manifest};
use flate2::bufread::MultiGzDecoder;
use image_layers::{ImageConfig, Summary, Tree};
use oci_registry::media_type::{self, LAYER, LAYER_GZIP};
use oci_registry::{Blob, Packed, Repository};
use sandbox_backend::background::blocking;
use sandbox_backend::transfer::FilePart;
use sandbox_backend::{Error, Result};

use crate::receiver::config_of;

/// A chain this deep starts again from the checkpoint's own layers.
const LAYER_LIMIT: usize = 64;

/// A record that no push has replaced for this long is deleted by the next.
const KEPT: Duration = Duration::from_secs(30 * 24 * 3600);

/// The file that records the last push of one image's sandboxes to one repository.
///
/// It has a line with the reference by digest, a line with the checkpoint's own diff ids, and a [`Summary`].
pub(crate) struct LastPush(PathBuf);

/// How a checkpoint's files are to be pushed.
pub(crate) struct Stacking {
    pub(crate) on_top: Option<OnTop>,
    pub(crate) summary: Summary,
}

pub(crate) struct OnTop {
    /// The diff id and the blob of each layer of the last push. The repository has them all.
    pub(crate) below: Vec<(String, Blob)>,
    pub(crate) delta: Option<Packed>,
}

impl LastPush {
    pub(crate) fn to(target: &Repository, manifest: &Manifest, folder: &Path) -> Result<Self> {
        let key = format!("{} {}", target.name(), manifest.config.image);
        Ok(Self(folder.join(Blob::of("", key.as_bytes())?.digest.replace(':', "-"))))
    }

    /// `None` if the layers cannot be compared with others.
    pub(crate) async fn plan(
        &self,
        target: &Repository,
        config: &ImageConfig,
        layers: &[FilePart],
        scratch: &Path,
    ) -> Result<Option<Stacking>> {
        let (last, own_ids) = (self.find(target, config).await, config.diff_ids());
        let (layers, scratch) = (layers.to_vec(), scratch.to_owned());
        blocking(move || {
            let mut tree = Tree::default();
            if let Err(cause) = layers.iter().try_for_each(|it| tree.add_layer(plain(it)?)) {
                tracing::debug!("each layer moves whole: {cause}");
                return Ok(None);
            }
            let whole = || Ok(Some(Stacking { on_top: None, summary: tree.summary() }));
            let Some((below, before)) = last else { return whole() };
            let shared = own_ids.iter().zip(&below).take_while(|(own, it)| **own == it.0).count();
            let Some(delta) = tree.delta_from(&before, shared) else { return whole() };
            drop(before);
            let write = |to: &mut dyn Write| delta.write(|index| plain(&layers[index]), to);
            let packed = (!delta.is_empty()).then(|| Packed::new(LAYER_GZIP, &scratch, write));
            let on_top = Some(OnTop { below, delta: packed.transpose()? });
            Ok::<_, Error>(Some(Stacking { on_top, summary: delta.summary() }))
        })
        .await
    }

    /// It only saves later pushes some bytes, so a failure is no error.
    pub(crate) fn keep(&self, reference: &str, own_ids: &[String], summary: &Summary) {
        let write = || {
            let folder = self.0.parent().ok_or(io::ErrorKind::NotFound)?;
            let mut file = tempfile::NamedTempFile::new_in(folder)?;
            writeln!(file, "{reference}\n{}", own_ids.join(" "))?;
            file.write_all(&summary.encode())?;
            host_system::files::persist(file, &self.0)?.sync_all()?;
            for other in fs::read_dir(folder)?.flatten() {
                if other.metadata()?.modified()?.elapsed().is_ok_and(|age| age > KEPT) {
                    fs::remove_file(other.path())?;
                }
            }
            io::Result::Ok(())
        };
        if let Err(cause) = write() {
            tracing::debug!("{}: {cause}", self.0.display());
        }
    }

    /// The last push, if it is still in the repository and this checkpoint follows from it.
    ///
    /// What was deleted since stays in its layers, so a later push, or another sandbox's, is not used.
    async fn find(
        &self,
        target: &Repository,
        config: &ImageConfig,
    ) -> Option<(Vec<(String, Blob)>, Summary)> {
        let record = fs::read(&self.0).ok()?;
        let mut parts = record.splitn(3, |byte| *byte == b'\n');
        let mut line = || str::from_utf8(parts.next()?).ok();
        let (reference, their_ids) = (line()?.parse().ok()?, line()?);
        let image = target.beside(&reference)?.image(None).await.ok()?;
        let theirs = config_of(&image).ok()?;
        let taken = |config: &ImageConfig| Some(take_manifest(&mut config.clone()).ok()??.created);
        let is_same_sandbox = source(config).is_some_and(|own| source(&theirs) == Some(own));
        let is_successor = is_same_sandbox && taken(&theirs)? <= taken(config)?;
        let is_descendant = config.diff_ids().join(" ").starts_with(their_ids);
        if !(is_successor || is_descendant) || image.layers.len() >= LAYER_LIMIT {
            return None;
        }
        for blob in &image.layers {
            target.has(blob).await.ok()?.then_some(())?;
        }
        let summary = Summary::decode(parts.next()?)?;
        Some((theirs.diff_ids().into_iter().zip(image.layers).collect(), summary))
    }
}

fn source(config: &ImageConfig) -> Option<&str> {
    config.label(SOURCE_LABEL)
}

fn plain(layer: &FilePart) -> io::Result<Box<dyn Read>> {
    let bytes = BufReader::with_capacity(256 << 10, layer.open()?);
    match media_type::of_layer(layer.open()?)? {
        LAYER => Ok(Box::new(bytes)),
        LAYER_GZIP => Ok(Box::new(MultiGzDecoder::new(bytes))),
        other => Err(io::Error::new(io::ErrorKind::Unsupported, other)),
    }
}
