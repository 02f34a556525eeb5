//! Sandboxes that are made now and started later, so that several can all exist before any runs.

use sandbox_backend::{AfterCreate, Backend, lacks};

use crate::sandbox::{Origin, Until};
use crate::{Checkpoint, Client, RestoreOptions, Result, Sandbox, Spec};

impl Client {
    /// Refuses these new sandboxes if one would keep a server's data in the same host folder as a
    /// running sandbox that is not among them. Call it before they start.
    ///
    /// That data is in a writable mount at, above or below a volume of either's image.
    pub async fn check_data_mounts(&self, sandboxes: &[&Sandbox]) -> Result<()> {
        self.factory.check_data_mounts(sandboxes).await
    }

    /// Like [`Client::start`], but its workload waits for [`SandboxHandle::start`](crate::SandboxHandle::start).
    pub async fn create(&self, spec: Spec) -> Result<Sandbox> {
        require_unstarted(&*self.home.backends.preferred().await?)?;
        let (sandbox, files) = self.claim_new(spec).await?;
        let origin = Origin::Image { files, on_attach: None };
        sandbox.create_until(origin, Until::Created).await
    }

    /// Like [`Client::restore_with`], but its workload waits for [`SandboxHandle::start`](crate::SandboxHandle::start).
    pub async fn create_from(
        &self,
        checkpoint: &Checkpoint,
        options: &RestoreOptions,
    ) -> Result<Sandbox> {
        require_unstarted(&*self.home.backends.for_restore(&checkpoint.location)?)?;
        self.factory.restore_until(checkpoint, options, Until::Created).await
    }
}

fn require_unstarted(backend: &dyn Backend) -> Result<()> {
    match backend.capabilities().after_create {
        AfterCreate::Unbooted => Ok(()),
        AfterCreate::Idle => Err(lacks(backend, "make a sandbox without booting it")),
    }
}
