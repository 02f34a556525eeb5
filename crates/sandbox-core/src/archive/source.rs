//! Restoring whatever a user names: a checkpoint, a file, or a reference in a registry.

use std::path::{Path, PathBuf};

use sandbox_spec::CheckpointName;

use super::{Grants, Restored};
use crate::{Checkpoint, Client, Error, ErrorKind, RestoreOptions, Result};

/// What [`Client::restore_from`] restores.
#[derive(Debug, Clone)]
pub enum Source {
    /// A checkpoint of this home.
    Checkpoint(Box<Checkpoint>),
    /// A file that [`Client::import`] would take.
    File(PathBuf),
    /// What was pushed to a registry.
    #[cfg(feature = "oci")]
    Reference(sandbox_spec::ImageRef),
}

impl Client {
    /// Tells what a word means. A checkpoint wins over a file of its name, so that a stray file
    /// cannot take its place. A reference starts with a registry's host that is no folder here.
    pub async fn find_source(&self, given: impl AsRef<Path>) -> Result<Source> {
        let (given, text) = (given.as_ref(), given.as_ref().to_str().unwrap_or_default());
        if let Ok(name) = text.parse::<CheckpointName>() {
            match self.checkpoint(name).await {
                Err(error) if error.kind() == ErrorKind::NotFound && given.is_file() => {}
                found => return Ok(Source::Checkpoint(found?.into())),
            }
        }
        #[cfg(feature = "oci")]
        if let Ok(reference) = text.parse::<sandbox_spec::ImageRef>()
            && reference.registry().is_some_and(|host| !Path::new(host).exists())
        {
            return Ok(Source::Reference(reference));
        }
        Ok(Source::File(given.to_owned()))
    }

    /// Makes a new sandbox from any source. Only a file or a reference takes `grants`.
    pub async fn restore_from(
        &self,
        source: &Source,
        grants: &Grants,
        options: &RestoreOptions,
    ) -> Result<Restored> {
        match source {
            Source::Checkpoint(_) if *grants != Grants::default() => {
                let message =
                    "only a file takes grants, or a reference; leave them out for a checkpoint";
                Err(Error::new(ErrorKind::Invalid, message))
            }
            Source::Checkpoint(checkpoint) => {
                let sandbox = self.restore_with(checkpoint, options).await?;
                Ok(Restored { sandbox, notes: Vec::new() })
            }
            Source::File(file) => self.restore_file(file, grants, options).await,
            #[cfg(feature = "oci")]
            Source::Reference(name) => self.restore_reference(name, grants, options).await,
        }
    }
}
