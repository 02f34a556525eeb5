//! Getting a sandbox.

use super::{Pool, Sandbox, SharedPool, block_on};
use crate::testing::{SeedError, Seeding};
use crate::{Checkpoint, Result, Spec};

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
                let filled = fill(&builder.sandbox().view().into());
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
