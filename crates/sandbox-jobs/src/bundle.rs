//! The files that a job needs.

use std::path::PathBuf;

use sandbox_error::{Error, Result};
use sandbox_spec::GuestPath;

/// Files and folders to upload, each with its absolute path in the guest.
///
/// In our sandboxes they belong to root.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct Bundle {
    pub(crate) entries: Vec<(String, Source)>,
}

/// Where an upload's content comes from.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Source {
    /// A file or a folder on the host.
    Path(PathBuf),
    /// The bytes of a file.
    Bytes(Vec<u8>),
}

impl Bundle {
    /// An empty bundle.
    pub fn new() -> Self {
        Self::default()
    }

    /// Puts the host's file or folder `from` at `to`.
    pub fn path(mut self, to: impl Into<String>, from: impl Into<PathBuf>) -> Self {
        self.entries.push((to.into(), Source::Path(from.into())));
        self
    }

    /// Puts a file with these bytes at `to`.
    pub fn bytes(mut self, to: impl Into<String>, bytes: impl Into<Vec<u8>>) -> Self {
        self.entries.push((to.into(), Source::Bytes(bytes.into())));
        self
    }

    /// Finds a mistake in any entry before the first is uploaded.
    pub(crate) async fn check(&self) -> Result<()> {
        for (to, source) in &self.entries {
            to.parse::<GuestPath>()?;
            if let Source::Path(path) = source {
                tokio::fs::metadata(path).await.map_err(Error::at(path))?;
            }
        }
        Ok(())
    }
}
