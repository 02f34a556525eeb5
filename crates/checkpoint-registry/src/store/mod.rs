//! Keeps the records in a home folder, safely across processes and crashes.
//!
//! Every call blocks. The layout is in the crate's README.

mod artifacts;
mod checkpoints;
mod disk;
mod late;
mod names;
mod networks;
mod revisions;
mod sandboxes;
mod transfers;

use std::io;
use std::path::{Path, PathBuf};

pub use artifacts::{Garbage, Lease, UNSETTLED};
pub use disk::Lock;
pub use transfers::Scratch;

use crate::history::NameInUse;
use crate::{FormatError, Id};

/// A home folder. Nothing in it is made until something is stored.
#[derive(Debug, Clone)]
pub struct Store {
    home: PathBuf,
}

/// Why the store could not do something. The file in question is left as it was.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StoreError {
    /// The file system refused.
    #[error("cannot use {}: {cause}", path.display())]
    #[non_exhaustive]
    Io {
        /// The file or folder.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// A record cannot be understood.
    #[error("cannot use {}: {cause}; the file was left alone, and can be moved away", path.display())]
    #[non_exhaustive]
    Format {
        /// The record's file.
        path: PathBuf,
        /// What is wrong with it.
        cause: FormatError,
    },
    /// The home's file system cannot tell this name from another, or from a device.
    #[error("cannot store {name} in this home: {problem}; choose another name")]
    #[non_exhaustive]
    Name {
        /// A sandbox's, a checkpoint's or a namespace's.
        name: String,
        /// What it clashes with.
        problem: String,
    },
    /// The checkpoint that has the name may not be replaced.
    #[error(transparent)]
    NameInUse(#[from] NameInUse),
    /// An artifact cannot become this checkpoint's.
    #[error("cannot commit the artifact {id}: {problem}")]
    #[non_exhaustive]
    Artifact {
        /// The artifact.
        id: Id,
        /// What is wrong, and the way out.
        problem: &'static str,
    },
}

type Result<T, E = StoreError> = std::result::Result<T, E>;

impl Store {
    /// The store in `home`.
    pub fn new(home: impl Into<PathBuf>) -> Self {
        Self { home: home.into() }
    }

    /// The home folder.
    pub fn home(&self) -> &Path {
        &self.home
    }

    /// Deletes what killed writers left: temporary files, and folders that have no record.
    pub fn sweep(&self) -> Result<()> {
        disk::sweep_temporary(&self.home)?;
        self.sweep_scratch()?;
        self.sweep_sandbox_folders()
    }
}
