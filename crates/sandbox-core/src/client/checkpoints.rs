//! Finding, restoring and removing checkpoints.

use checkpoint_registry::{Checkpoint, RestoreOptions};

use super::Client;
use crate::sandbox::Until;
use crate::{Error, ErrorKind, Listing, Remedy, Result, Sandbox};

impl Client {
    /// The checkpoint of that name.
    pub async fn checkpoint(&self, name: impl AsRef<str>) -> Result<Checkpoint> {
        let name = name.as_ref().parse()?;
        self.home.find_checkpoint(&name).await?.ok_or_else(|| {
            let message =
                format!("there is no checkpoint {name} in the namespace {}", self.namespace());
            Error::new(ErrorKind::NotFound, message).advising(Remedy::ListCheckpoints)
        })
    }

    /// This namespace's checkpoints, by name.
    pub async fn checkpoints(&self) -> Result<Listing<Checkpoint>> {
        let namespace = self.namespace().clone();
        Ok(self.home.store(move |store| store.checkpoints(&namespace)).await?.into_iter().collect())
    }

    /// Removes a checkpoint and returns whether there was one. Its artifact goes once it is unused.
    pub async fn remove_checkpoint(&self, name: impl AsRef<str>) -> Result<bool> {
        self.home.remove_checkpoint_if(&name.as_ref().parse()?, |_| true).await
    }

    /// Makes a new sandbox from a checkpoint, with the same network policy and limits, and returns
    /// once it is ready.
    pub async fn restore(&self, checkpoint: &Checkpoint) -> Result<Sandbox> {
        self.restore_with(checkpoint, &RestoreOptions::default()).await
    }

    /// Like [`Client::restore`], with a name, or with other env, mounts, ports or policy.
    ///
    /// If the checkpoint has been replaced and its state freed, the replacement is restored.
    pub async fn restore_with(
        &self,
        checkpoint: &Checkpoint,
        options: &RestoreOptions,
    ) -> Result<Sandbox> {
        self.factory.restore_until(checkpoint, options, Until::Ready).await
    }
}
