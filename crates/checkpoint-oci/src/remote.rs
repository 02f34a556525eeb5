//! A pull, in three steps: the manifest, the state, and its installation.

use std::path::PathBuf;

use checkpoint_registry::archive::{ArchiveError, Manifest};
use checkpoint_registry::image::take_manifest;
use image_layers::ImageConfig;
use oci_registry::{Image, Repository, Settings, media_type};
use sandbox_backend::abilities::{ImageFiles, Loaded};
use sandbox_backend::{Backend, Error, ErrorKind, Reporter, Result, Saved};
use sandbox_spec::ImageRef;

use crate::sender::Sender;
use crate::workplace::{archives_of, open};
use crate::{Workplace, artifact, image};

/// A checkpoint in a registry. All of it is read by digest, so a tag that moves changes nothing.
#[derive(Debug)]
pub struct Remote {
    source: Repository,
    settings: Settings,
    image: Image,
    manifest: Manifest,
    state: State,
}

#[derive(Debug)]
enum State {
    Image(ImageConfig),
    Artifact,
    FetchedImage(ImageFiles),
    FetchedMembers(Vec<PathBuf>),
}

impl Remote {
    /// Reads its manifest, and no layer.
    pub async fn find(reference: &ImageRef, settings: &Settings) -> Result<Self> {
        let source = open(reference, settings).await?;
        let image = source.image(None).await?;
        let (manifest, state) = match &*image.config_type {
            artifact::CONFIG => (artifact::manifest_of(&image)?, State::Artifact),
            media_type::CONFIG => {
                let mut config = crate::receiver::config_of(&image)?;
                let manifest = take_manifest(&mut config).map_err(ArchiveError::from)?;
                let plain = || no_checkpoint("it is an image; run it, or push a checkpoint");
                (manifest.ok_or_else(plain)?, State::Image(config))
            }
            other => {
                return Err(no_checkpoint(&format!(
                    "its type is {other:.80?}; check the reference"
                )));
            }
        };
        Ok(Self { source, settings: settings.clone(), image, manifest, state })
    }

    /// Its manifest, which is untrusted.
    pub fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    /// Whether it is a container's image, for any backend that [takes those](crate::takes_images).
    pub fn is_image(&self) -> bool {
        matches!(self.state, State::Image(_) | State::FetchedImage(_))
    }

    /// Downloads what the backend lacks into the scratch folder, and changes nothing else.
    pub async fn fetch(&mut self, place: Workplace<'_>) -> Result<()> {
        let Self { source, image, manifest, state, .. } = self;
        match (&*state, place.backend.extras().local_images) {
            (State::Image(config), Some(images)) => {
                let files = image::fetch(image, config.clone(), source, images, place).await?;
                *state = State::FetchedImage(files);
            }
            (State::Artifact, _) => {
                let members = artifact::fetch(image, manifest, source, place).await?;
                *state = State::FetchedMembers(members);
            }
            _ => {}
        }
        Ok(())
    }

    /// Makes it the state of an artifact, on the backend that it was [fetched](Self::fetch) for.
    pub async fn install(
        &self,
        backend: &dyn Backend,
        into: Saved<'_>,
        progress: &Reporter,
    ) -> Result<Loaded> {
        let extras = backend.extras();
        match (&self.state, extras.local_images, extras.hosted_images) {
            (State::FetchedMembers(paths), ..) if let [state, volumes @ ..] = &paths[..] => {
                return archives_of(backend)?.load(state, volumes, into, progress).await;
            }
            (State::FetchedImage(files), Some(images), _) => {
                images.load_image(files.clone(), into, progress).await?;
            }
            (State::Image(config), _, Some(images)) => {
                let target =
                    Repository::open(&images.place_for(into).await?, &self.settings).await?;
                let sender = Sender::new(target, progress);
                let copy = image::copy(config, &self.image.layers, &self.source, sender).await?;
                images.adopt_image(into, &copy.digest).await?;
            }
            _ => {
                let message = "it was not fetched for this backend; call `Remote::fetch` first";
                return Err(Error::new(ErrorKind::Invalid, message));
            }
        }
        Ok(Loaded::default())
    }
}

fn no_checkpoint(why: &str) -> Error {
    Error::new(ErrorKind::BadArchive, format!("it is not a checkpoint: {why}"))
}
