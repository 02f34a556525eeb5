//! Checkpoints as files: [`Client::export`], [`Client::import`] and [`Client::restore_file`].
//!
//! An archive that this home did not write is untrusted. It gets nothing of the host's but what
//! [`Grants`] lists, and the error for one that needs more has the kind [`ErrorKind::NotGranted`].
//!
//! [`Client::export`]: crate::Client::export
//! [`Client::import`]: crate::Client::import
//! [`Client::restore_file`]: crate::Client::restore_file

#[cfg(feature = "docker")]
mod docker;
mod export;
mod files;
mod import;
#[cfg(feature = "msb")]
mod msb;
mod unpack;

use std::path::{Path, PathBuf};

use checkpoint_registry::archive::ArchiveError;
pub use checkpoint_registry::archive::{Fingerprint, Grant, Grants};
pub use export::Exported;
pub use import::{ImportOptions, Imported, Restored};
use sandbox_spec::ImageRef;

use crate::backend::{Backend, ImageInfo, Reporter, Saved, async_trait, lacks};
use crate::{Error, ErrorKind, Result};

/// A backend's part in moving saved state between machines. Each path is on the caller's.
#[async_trait]
pub(crate) trait Porter: Send + Sync {
    /// Writes the state and its image to the new file `to`.
    ///
    /// Returns a tar of each of the artifact's volumes, in their order.
    async fn save(&self, saved: Saved<'_>, to: &Path, progress: &Reporter) -> Result<Vec<PathBuf>>;

    /// Like [`Porter::save`], for what another tool saved under `reference`, which stays as it is.
    async fn save_foreign(&self, reference: &str, to: &Path, progress: &Reporter) -> Result<()>;

    /// Installs what [`Porter::save`] wrote, under the artifact's id and no name that it carries.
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

/// What a backend learnt from state that it has installed.
#[derive(Debug, Clone, Default)]
pub(crate) struct Loaded {
    /// The image that the state says it was made from.
    image: Option<ImageRef>,
    /// The image's defaults, as far as they are known.
    defaults: ImageInfo,
    /// What the user should be told.
    notes: Vec<String>,
}

fn porter(backend: &dyn Backend) -> Result<&dyn Porter> {
    backend.extras().porter.ok_or_else(|| lacks(backend, "export or import checkpoints"))
}

impl From<ArchiveError> for Error {
    fn from(cause: ArchiveError) -> Self {
        use checkpoint_registry::FormatError::TooLarge;
        let kind = match cause {
            ArchiveError::Io(cause) => return cause.into(),
            ArchiveError::TooManyMembers | ArchiveError::Manifest(TooLarge) => {
                ErrorKind::LimitExceeded
            }
            ArchiveError::NoCommand => ErrorKind::Unsupported,
            _ => ErrorKind::BadArchive,
        };
        Self::of(kind, cause)
    }
}
