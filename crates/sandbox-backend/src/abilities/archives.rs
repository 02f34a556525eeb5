//! Moving saved state between machines.

use std::path::{Path, PathBuf};

use async_trait::async_trait;
use sandbox_spec::ImageRef;

use crate::{ImageInfo, Reporter, Result, Saved};

/// A backend's part in moving saved state between machines. Each path is on the caller's.
#[async_trait]
pub trait Archives: Send + Sync {
    /// Writes the state and its image to the new file `to`.
    ///
    /// Returns a tar of each of the artifact's volumes, in their order.
    async fn save(
        &self,
        saved: Saved<'_>,
        to: &Path,
        compression: Compression,
        progress: &Reporter,
    ) -> Result<Vec<PathBuf>>;

    /// Like [`Archives::save`], for what another tool saved under `reference`, which stays as it is.
    async fn save_foreign(&self, reference: &str, to: &Path, progress: &Reporter) -> Result<()>;

    /// Installs what [`Archives::save`] wrote, under the artifact's id and no name that it carries.
    ///
    /// The files are untrusted. They are private copies, and may be moved.
    async fn load(
        &self,
        from: &Path,
        volumes: &[PathBuf],
        into: Saved<'_>,
        progress: &Reporter,
    ) -> Result<Loaded>;
}

/// How [`Archives::save`] packs the state.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Compression {
    /// As the backend does by default.
    Default,
    /// As a plain tar if it can, so that a push can tell which members are new.
    None,
}

/// What a backend learnt from state that it has installed.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Loaded {
    /// The image that the state says it was made from.
    pub image: Option<ImageRef>,
    /// The image's defaults, as far as they are known.
    pub defaults: ImageInfo,
    /// What the user should be told.
    pub notes: Vec<String>,
}

impl Loaded {
    /// State whose image has these defaults.
    pub fn new(defaults: ImageInfo) -> Self {
        Self { defaults, ..Self::default() }
    }
}
