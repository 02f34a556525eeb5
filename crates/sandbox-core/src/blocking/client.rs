//! Getting a sandbox.

use std::path::Path;
use std::time::Duration;

use super::{Pool, Sandbox, SharedPool, block_on};
use crate::archive::{Exported, ImportOptions, Imported};
use crate::testing::{SeedError, Seeding};
use crate::{
    Checkpoint, Listing, Network, Pruned, RestoreOptions, Result, Revision, SandboxInfo, Spec,
};

/// A blocking [`crate::Client`]. For settings of your own, make one with `From`.
#[derive(Debug, Clone)]
pub struct Client(crate::Client);

impl From<crate::Client> for Client {
    fn from(client: crate::Client) -> Self {
        Self(client)
    }
}

impl Client {
    /// A client with the settings of the environment, on a backend that was seen to work.
    pub fn connect() -> Result<Self> {
        block_on(crate::Client::connect()).map(Self)
    }

    /// The async client, for [`block_on`].
    pub fn as_async(&self) -> &crate::Client {
        &self.0
    }

    /// Starts a sandbox and returns once it is ready. It is removed when the result is dropped.
    pub fn start(&self, spec: Spec) -> Result<Sandbox> {
        block_on(self.0.start(spec)).map(Sandbox::from)
    }

    /// Makes a new sandbox from a checkpoint, and returns once it is ready.
    pub fn restore(&self, checkpoint: &Checkpoint) -> Result<Sandbox> {
        block_on(self.0.restore(checkpoint)).map(Sandbox::from)
    }

    /// Like [`Client::restore`], with changes.
    pub fn restore_with(
        &self,
        checkpoint: &Checkpoint,
        options: &RestoreOptions,
    ) -> Result<Sandbox> {
        block_on(self.0.restore_with(checkpoint, options)).map(Sandbox::from)
    }

    /// Attaches to a sandbox without owning it: dropping the result leaves it as it is.
    pub fn get(&self, name: impl AsRef<str>) -> Result<Sandbox> {
        block_on(self.0.get(name)).map(Sandbox::from)
    }

    /// Every sandbox of this home, by name.
    pub fn list(&self) -> Result<Listing<SandboxInfo>> {
        block_on(self.0.list())
    }

    /// Makes a new network, for [`Spec::network`] to join.
    pub fn network(&self) -> Result<Network> {
        block_on(self.0.network())
    }

    /// Loads a `docker save` or OCI archive, and returns the names of its images.
    pub fn load_image(&self, archive: impl AsRef<Path>) -> Result<Vec<String>> {
        block_on(self.0.load_image(archive))
    }

    /// The checkpoint of that name.
    pub fn checkpoint(&self, name: impl AsRef<str>) -> Result<Checkpoint> {
        block_on(self.0.checkpoint(name))
    }

    /// The checkpoints that were taken from a sandbox, oldest first.
    pub fn history(&self, sandbox: impl AsRef<str>) -> Result<Listing<Revision>> {
        block_on(self.0.history(sandbox))
    }

    /// Removes a checkpoint, and returns whether there was one.
    pub fn remove_checkpoint(&self, name: impl AsRef<str>) -> Result<bool> {
        block_on(self.0.remove_checkpoint(name))
    }

    /// Writes a checkpoint with its image and volumes to `file`.
    pub fn export(&self, checkpoint: &Checkpoint, file: impl AsRef<Path>) -> Result<Exported> {
        block_on(self.0.export(checkpoint, file))
    }

    /// Makes a checkpoint of an archive.
    pub fn import(&self, file: impl AsRef<Path>, options: &ImportOptions) -> Result<Imported> {
        block_on(self.0.import(file, options))
    }

    /// Puts a checkpoint in a registry: see [`crate::Client::push`].
    #[cfg(feature = "oci")]
    pub fn push(
        &self,
        checkpoint: &Checkpoint,
        reference: impl AsRef<str>,
    ) -> Result<crate::oci::Pushed> {
        block_on(self.0.push(checkpoint, reference))
    }

    /// Makes a checkpoint of what a registry holds: see [`crate::Client::pull`].
    #[cfg(feature = "oci")]
    pub fn pull(&self, reference: impl AsRef<str>, options: &ImportOptions) -> Result<Imported> {
        block_on(self.0.pull(reference, options))
    }

    /// Restores what a registry holds, and leaves no checkpoint behind. Returns the notes too.
    #[cfg(feature = "oci")]
    pub fn restore_reference(
        &self,
        reference: impl AsRef<str>,
        grants: &crate::archive::Grants,
        options: &RestoreOptions,
    ) -> Result<(Sandbox, Vec<String>)> {
        let restored = block_on(self.0.restore_reference(reference, grants, options))?;
        Ok((restored.sandbox.into(), restored.notes))
    }

    /// Clears what dead processes left: see [`crate::Client::prune`].
    pub fn prune(&self, older_than: Option<Duration>) -> Result<Pruned> {
        block_on(self.0.prune(older_than))
    }

    /// Gets a checkpoint, or builds it once: see [`crate::Client::seed`].
    pub fn seed(
        &self,
        key: impl AsRef<[u8]>,
        spec: Spec,
        fill: impl FnOnce(&Sandbox) -> Result<(), SeedError>,
    ) -> Result<Checkpoint> {
        match block_on(self.0.begin_seed(key.as_ref(), spec))? {
            Seeding::Found(checkpoint) => Ok(*checkpoint),
            Seeding::Begun(builder) => {
                let filled = fill(&crate::Sandbox::from(builder.sandbox().handle()).into());
                block_on(builder.finish(filled))
            }
        }
    }

    /// Keeps `size` restored sandboxes ready: see [`crate::Client::pool`].
    pub fn pool(&self, checkpoint: &Checkpoint, size: usize) -> Pool {
        Pool(self.0.pool(checkpoint, size))
    }

    /// The pool that processes share: see [`crate::Client::shared_pool`].
    pub fn shared_pool(&self, checkpoint: &Checkpoint, size: usize) -> SharedPool {
        self.0.shared_pool(checkpoint, size).into()
    }

    /// Adopts the sandbox of this spec, or starts it: see [`crate::Client::reuse`].
    pub fn reuse(&self, spec: Spec) -> Result<Sandbox> {
        block_on(self.0.reuse(spec)).map(Sandbox::from)
    }
}
