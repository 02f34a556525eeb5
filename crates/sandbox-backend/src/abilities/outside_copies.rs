//! Copies that need nothing of the guest.

use async_trait::async_trait;
use sandbox_spec::GuestPath;

use crate::{FileKind, Instance, Reader, Result};

/// Reads and writes a guest's files without its help, except those in its memory.
#[async_trait]
pub trait OutsideCopies: Send + Sync {
    /// What is at `path`. If the error has [`HiddenPath`] as a source, the guest does the copy.
    async fn file_kind(&self, sandbox: &Instance, path: &GuestPath) -> Result<FileKind>;

    /// Unpacks a tar stream at the guest's root.
    async fn upload(&self, sandbox: &Instance, tar: Reader) -> Result<()>;

    /// A tar stream of `path`, whose entries start with its last part.
    async fn download(&self, sandbox: &Instance, path: &GuestPath) -> Result<Reader>;
}

/// The cause of an error when the backend answers, but cannot look at a guest's path.
#[derive(Debug, thiserror::Error)]
#[error("the backend cannot see this path")]
pub struct HiddenPath;
