//! Checkpoints that are container images, which any backend with one of these abilities restores.
//!
//! A backend with neither is pushed and pulled through its [`Archives`](super::Archives).

use std::path::Path;

use async_trait::async_trait;
use image_layers::ImageConfig;
use sandbox_spec::ImageRef;

use crate::transfer::FilePart;
use crate::{Reporter, Result, Saved};

/// An image on the caller's machine.
#[derive(Debug, Clone)]
pub struct ImageFiles {
    /// Its config.
    pub config: ImageConfig,
    /// Its layers, from the bottom up. Each is a tar, which may be compressed with gzip or zstd.
    pub layers: Vec<FilePart>,
}

/// For a backend that keeps each checkpoint as an image in a store of its own.
#[async_trait]
pub trait LocalImages: Send + Sync {
    /// Writes the state's image to the new file `to`.
    async fn save_image(
        &self,
        saved: Saved<'_>,
        to: &Path,
        progress: &Reporter,
    ) -> Result<ImageFiles>;

    /// Writes as many of the lowest of these layers as it has to the new file `to`, to spare a download.
    ///
    /// Each is given by its diff id, and the size of that download.
    async fn save_lowest_layers(
        &self,
        layers: &[(String, u64)],
        to: &Path,
        progress: &Reporter,
    ) -> Result<Vec<FilePart>>;

    /// Installs an untrusted image as the state, under the artifact's id.
    async fn load_image(
        &self,
        image: ImageFiles,
        into: Saved<'_>,
        progress: &Reporter,
    ) -> Result<()>;
}

/// For a backend that keeps each checkpoint as an image in a registry.
#[async_trait]
pub trait HostedImages: Send + Sync {
    /// The image that holds the state.
    async fn image_of(&self, saved: Saved<'_>) -> Result<ImageRef>;

    /// The tag to which an untrusted image is copied, to become this state.
    async fn place_for(&self, into: Saved<'_>) -> Result<ImageRef>;

    /// Learns that the copy is there, and the digest of its manifest.
    async fn adopt_image(&self, into: Saved<'_>, digest: &str) -> Result<()>;
}
