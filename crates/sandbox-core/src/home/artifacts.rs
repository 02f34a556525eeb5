//! Saved state: keeping it while it is in use, and freeing it when nothing needs it.

use std::sync::Arc;

use checkpoint_registry::store::Lease;
use checkpoint_registry::{Checkpoint, Id};
use sandbox_backend::background::{blocking, finish};
use sandbox_backend::{Backend, Saved, if_present};

use super::{Home, copy_network_settings, is_seed};
use crate::{Error, ErrorKind, Remedy, Result};

impl Home {
    /// The checkpoint's backend, once that is seen to have all of its state.
    pub(crate) async fn backend_with_state(
        &self,
        checkpoint: &Checkpoint,
        lease: &Lease,
    ) -> Result<Arc<dyn Backend>> {
        let backend = self.backends.for_restore(&checkpoint.location)?;
        require_state(&*backend, checkpoint, lease).await.map(|()| backend)
    }

    /// Keeps this very state from being freed, whichever checkpoint has its name by now.
    pub(crate) async fn lease(&self, checkpoint: &Checkpoint) -> Result<Lease> {
        let id = checkpoint.artifact.id;
        self.store(move |store| store.lease(id)).await?.ok_or_else(|| {
            let message = format!(
                "the checkpoint {} has been removed or replaced, and its state is gone",
                checkpoint.name
            );
            Error::new(ErrorKind::ArtifactMissing, message).advising(Remedy::ListCheckpoints)
        })
    }

    /// Follows the name if the state is gone, so that a pool outlives a seed that is built again.
    pub(crate) async fn lease_or_replacement(
        &self,
        checkpoint: &Checkpoint,
    ) -> Result<(Checkpoint, Lease)> {
        let mut checkpoint = checkpoint.clone();
        loop {
            let (id, namespace, name) =
                (checkpoint.artifact.id, checkpoint.namespace.clone(), checkpoint.name.clone());
            if let Some(lease) = self.store(move |store| store.lease(id)).await? {
                return Ok((checkpoint, lease));
            }
            let named = self.store(move |store| store.checkpoint(&namespace, &name)).await?;
            let mut replacement = named
                .filter(|named| named.artifact.id != id)
                .ok_or_else(|| state_gone(&checkpoint))?;
            // Another may have built it again, on a network that is more open than the caller's.
            if is_seed(&replacement) {
                copy_network_settings(&mut replacement.config, &checkpoint.config);
            }
            checkpoint = replacement;
        }
    }

    /// Frees the artifact if nothing needs it, and returns whether it did.
    pub(crate) async fn collect(&self, id: Id) -> Result<bool> {
        let Some(garbage) = self.store(move |store| store.claim_garbage(id)).await? else {
            return Ok(false);
        };
        self.backends
            .at(&garbage.record().location)?
            .checkpoints()?
            .remove_artifact(id, garbage.folder())
            .await?;
        let pool = self.pool_folder(id);
        if_present(std::fs::remove_dir_all(&pool)).map_err(Error::at(&pool))?;
        blocking(move || garbage.delete()).await.map(|()| true)
    }

    /// For when the work itself is done, and only disk space is at stake.
    pub(crate) async fn collect_or_warn(&self, ids: impl IntoIterator<Item = Id>) {
        for id in ids {
            if let Err(error) = self.collect(id).await {
                tracing::warn!("artifact {id} is left for the next prune: {error}");
            }
        }
    }
}

pub(crate) async fn require_state(
    backend: &dyn Backend,
    checkpoint: &Checkpoint,
    lease: &Lease,
) -> Result<()> {
    let is_there = backend
        .checkpoints()?
        .has_artifact(Saved::new(&checkpoint.artifact, lease.folder()))
        .await?;
    is_there.then_some(()).ok_or_else(|| state_gone(checkpoint))
}

fn state_gone(checkpoint: &Checkpoint) -> Error {
    let Checkpoint { name, location, .. } = checkpoint;
    let message = format!(
        "the state of the checkpoint {name} is gone from {}; remove the checkpoint, and take it again",
        location.backend
    );
    Error::new(ErrorKind::ArtifactMissing, message)
}

/// An artifact that has no name. It is freed when this is dropped, unless a sandbox needs it by then.
pub(crate) struct UnnamedArtifact {
    home: Arc<Home>,
    id: Option<Id>,
    lease: Option<Lease>,
}

impl UnnamedArtifact {
    pub(crate) fn new(home: &Arc<Home>, id: Id, lease: Option<Lease>) -> Self {
        Self { home: home.clone(), id: Some(id), lease }
    }

    pub(crate) async fn free(mut self) {
        let _logged = self.begin_freeing().await;
    }

    fn begin_freeing(&mut self) -> impl Future<Output = Result<()>> + use<> {
        let (home, id) = (self.home.clone(), self.id.take());
        self.lease = None;
        finish(async move {
            home.collect_or_warn(id).await;
            Ok(())
        })
    }
}

impl Drop for UnnamedArtifact {
    fn drop(&mut self) {
        if self.id.is_some() {
            drop(self.begin_freeing());
        }
    }
}
