//! Finding, restoring and removing checkpoints.

use std::sync::Arc;

use checkpoint_registry::history::{NameInUse, Replace};
use checkpoint_registry::store::Lease;
use checkpoint_registry::{Checkpoint, RestoreOptions};
use sandbox_backend::background::finish;
use sandbox_backend::{Backend, Saved};
use sandbox_spec::{CheckpointName, Config};

use super::{Client, Listing, check_host};
use crate::sandbox::{Origin, Start, Until};
use crate::{Error, ErrorKind, Remedy, Result, Sandbox};

/// How the name of a seed begins.
pub(crate) const SEED_PREFIX: &str = "seed-";

impl Client {
    /// The checkpoint of that name.
    pub async fn checkpoint(&self, name: impl AsRef<str>) -> Result<Checkpoint> {
        let name = name.as_ref().parse()?;
        self.find_checkpoint(&name).await?.ok_or_else(|| {
            let message =
                format!("there is no checkpoint {name} in the namespace {}", self.namespace());
            Error::new(ErrorKind::NotFound, message).advising(Remedy::ListCheckpoints)
        })
    }

    /// This namespace's checkpoints, by name.
    pub async fn checkpoints(&self) -> Result<Listing<Checkpoint>> {
        let namespace = self.namespace().clone();
        Ok(self.store(move |store| store.checkpoints(&namespace)).await?.into_iter().collect())
    }

    /// Removes a checkpoint and returns whether there was one. Its artifact goes once it is unused.
    pub async fn remove_checkpoint(&self, name: impl AsRef<str>) -> Result<bool> {
        self.remove_checkpoint_if(&name.as_ref().parse()?, |_| true).await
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
        Box::pin(self.restore_until(checkpoint, options, Until::Ready)).await
    }

    pub(super) async fn restore_until(
        &self,
        checkpoint: &Checkpoint,
        options: &RestoreOptions,
        until: Until,
    ) -> Result<Sandbox> {
        let (checkpoint, lease) = self.lease_or_replacement(checkpoint).await?;
        let backend = self.holder_of(&checkpoint, &lease).await?;
        let config = check_host(&checkpoint.plan(options)?)?;
        self.check_secrets(&config)?;
        let resumes = checkpoint.resumes(options);
        check_restore(&*backend, resumes, &config)?;
        let (workload, origin) = (checkpoint.workload.clone(), checkpoint.artifact.id);
        let claim = self.claim(backend, config, workload, Some(origin));
        let sandbox = self.claim_copy(claim, &checkpoint, options).await?;
        sandbox.note_start(&Start::Saved(checkpoint.clone().into())).await?;
        let origin = Origin::Saved { artifact: checkpoint.artifact, lease, resumes };
        sandbox.create_until(origin, until).await
    }

    /// The checkpoint's backend, once that is seen to have all of its state.
    pub(crate) async fn holder_of(
        &self,
        checkpoint: &Checkpoint,
        lease: &Lease,
    ) -> Result<Arc<dyn Backend>> {
        let backend = self.backend_for(&checkpoint.location)?;
        require_state(&*backend, checkpoint, lease).await.map(|()| backend)
    }

    pub(crate) async fn backend_to_import(&self, name: &str) -> Result<Arc<dyn Backend>> {
        self.0.backends.for_import(name).await
    }

    #[cfg(feature = "oci")]
    pub(crate) async fn backend_for_image(&self, name: &str) -> Result<Arc<dyn Backend>> {
        self.0.backends.for_image(name).await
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
    async fn lease_or_replacement(&self, checkpoint: &Checkpoint) -> Result<(Checkpoint, Lease)> {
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
                take_surroundings(&mut replacement.config, &checkpoint.config);
            }
            checkpoint = replacement;
        }
    }

    pub(crate) async fn find_checkpoint(
        &self,
        name: &CheckpointName,
    ) -> Result<Option<Checkpoint>> {
        let (namespace, name) = (self.namespace().clone(), name.clone());
        self.store(move |store| store.checkpoint(&namespace, &name)).await
    }

    /// Refuses now what [`Client::commit`] would refuse after the work.
    pub(crate) async fn check_name(&self, name: &CheckpointName, replace: Replace) -> Result<()> {
        let check = || {
            let (namespace, name) = (self.namespace().clone(), name.clone());
            self.store(move |store| store.check_replacement(&namespace, &name, replace).map(drop))
        };
        let Err(error) = check().await else { return Ok(()) };
        let Some(NameInUse::Taken(_, source)) = error.find() else { return Err(error) };
        // That sandbox may be on its way out.
        self.removals().wait_for_name(source).await;
        check().await
    }

    /// Gives a finished artifact its name, then frees and returns the checkpoint that had it.
    pub(crate) async fn commit(
        &self,
        checkpoint: &Checkpoint,
        lease: Lease,
        replace: Replace,
    ) -> Result<Option<Checkpoint>> {
        let checkpoint = checkpoint.clone();
        let replaced = self.store(move |store| store.commit(&checkpoint, &lease, replace)).await?;
        self.collect_or_warn(replaced.as_ref().map(|old| old.artifact.id)).await;
        Ok(replaced)
    }

    pub(crate) async fn remove_checkpoint_if(
        &self,
        name: &CheckpointName,
        is_unwanted: impl FnOnce(&Checkpoint) -> bool + Send + 'static,
    ) -> Result<bool> {
        let (client, namespace, name) = (self.clone(), self.namespace().clone(), name.clone());
        finish(async move {
            let removed = client
                .store(move |store| store.remove_checkpoint(&namespace, &name, is_unwanted))
                .await?;
            let Some(checkpoint) = removed else { return Ok(false) };
            if let Err(error) = client.collect(checkpoint.artifact.id).await {
                // The state is still there, so its name must be too.
                let (id, kept) = (checkpoint.artifact.id, checkpoint.clone());
                client
                    .store(move |store| {
                        store.lease(id)?.map(|lease| store.reinstate(&kept, &lease)).transpose()
                    })
                    .await?;
                return Err(
                    error.context(format_args!("the checkpoint {} was kept", checkpoint.name))
                );
            }
            Ok(true)
        })
        .await
    }
}

pub(super) fn is_seed(checkpoint: &Checkpoint) -> bool {
    checkpoint.name.as_str().starts_with(SEED_PREFIX)
}

/// One seed serves every network and all host ports, so each caller brings its own.
pub(crate) fn take_surroundings(seed: &mut Config, callers: &Config) {
    seed.network.clone_from(&callers.network);
    seed.aliases.clone_from(&callers.aliases);
    seed.host_ports.clone_from(&callers.host_ports);
}

pub(crate) async fn require_state(
    backend: &dyn Backend,
    checkpoint: &Checkpoint,
    lease: &Lease,
) -> Result<()> {
    let is_there = backend.has_artifact(Saved::new(&checkpoint.artifact, lease.folder())).await?;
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

/// Refuses the options that the backend would drop in such a restore.
pub(crate) fn check_restore(backend: &dyn Backend, resumes: bool, config: &Config) -> Result<()> {
    if resumes { backend.check_resumable(config) } else { backend.check_restorable(config) }
}
