//! Removing sandboxes, networks and artifacts that nothing needs.

use std::sync::atomic::Ordering;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use checkpoint_registry::store::{Lease, Store};
use checkpoint_registry::{ArtifactRecord, Id, Location};
use jiff::Timestamp;
use sandbox_backend::background::{blocking, finish, random_id};
use sandbox_backend::if_present;
use sandbox_spec::{CheckpointName, NetworkName, SandboxName};

use super::removals::{Leaving, RemovalToken};
use super::{Client, Listing, Turn};
use crate::{Error, Result, State};

/// What [`Client::prune`] removed.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Pruned {
    /// Sandboxes whose owner had died, or that the backend no longer had.
    pub sandboxes: Vec<SandboxName>,
    /// Networks that had neither an owner nor a sandbox.
    pub networks: Vec<NetworkName>,
    /// Checkpoints that were too old, or were to go with a sandbox that is gone.
    pub checkpoints: Vec<CheckpointName>,
    /// How many unfinished or replaced artifacts were freed.
    pub artifacts: usize,
    /// What could not be looked at or removed, and was left alone.
    pub problems: Vec<Error>,
}

impl Pruned {
    fn note<T>(&mut self, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.problems.push(error)).ok()
    }
}

impl Client {
    /// Once for each client, removes the sandboxes at `location` whose owners have died.
    ///
    /// A watcher is usually there first, but it can die with its owner, and some systems have none.
    pub(crate) async fn sweep_once(&self, location: &Location) -> Result<()> {
        if self.0.has_swept.swap(true, Ordering::Relaxed) {
            return Ok(());
        }
        let records = self.staying_sandboxes().await?.into_iter().flatten();
        for record in records.filter(|record| !record.detached && record.location == *location) {
            if let Err(error) = self.remove_if_abandoned(&record.name).await {
                tracing::warn!("{} has no owner, and stays until a prune: {error}", record.name);
            }
        }
        Ok(())
    }

    /// Clears what dead processes left. A live owner's, detached and foreign sandboxes stay.
    ///
    /// With `older_than`, it also removes this namespace's checkpoints of more than that age, unless
    /// they are pinned.
    pub async fn prune(&self, older_than: Option<Duration>) -> Result<Pruned> {
        let sandboxes: Listing<_> = self.staying_sandboxes().await?.into_iter().collect();
        let networks: Listing<_> = self.store(Store::networks).await?.into_iter().collect();
        let problems = [sandboxes.problems, networks.problems].concat();
        let mut pruned = Pruned { problems, ..Pruned::default() };
        for record in sandboxes.items {
            let name = record.name.clone();
            match pruned.note(self.remove_if_abandoned(&name).await) {
                Some(true) => pruned.sandboxes.push(name),
                Some(false) => drop(
                    pruned.note(async { self.attach(record)?.thaw_if_abandoned().await }.await),
                ),
                None => {}
            }
        }
        for network in networks.items {
            let id = network.id;
            pruned.note(self.collect_network(id).await);
            // It may have gone already, with the last of its sandboxes.
            if !self.store(move |store| Ok(store.network_file(id).exists())).await? {
                pruned.networks.push(network.name());
            }
        }
        if let Some(cutoff) = older_than.and_then(|age| Timestamp::now().checked_sub(age).ok()) {
            let expired = self.remove_expired_checkpoints(cutoff).await?;
            pruned.checkpoints.extend(expired.items);
            pruned.problems.extend(expired.problems);
        }
        let orphans = pruned.note(self.remove_orphaned_checkpoints().await);
        pruned.checkpoints.extend(orphans.into_iter().flatten());
        for id in self.store(Store::artifacts).await? {
            pruned.artifacts += usize::from(pruned.note(self.collect(id).await) == Some(true));
        }
        for late in self.store(Store::late_artifacts).await? {
            pruned.note(async { self.remove_late(late?).await }.await);
        }
        self.store(Store::sweep).await?;
        pruned.note(Turn::sweep(self));
        Ok(pruned)
    }

    pub(super) async fn remove_if_abandoned(&self, name: &SandboxName) -> Result<bool> {
        let name = name.clone();
        let ownerless = self.store(move |store| match store.sandbox(&name)? {
            // Read again: its owner may have detached it, and left, since the first look.
            Some(first) if !store.has_live_owner(first.id)? => {
                Ok(store.sandbox(&name)?.filter(|record| record.id == first.id))
            }
            _ => Ok(None),
        });
        let Some(record) = ownerless.await? else { return Ok(false) };
        let detached = record.detached;
        let sandbox = self.attach(record)?;
        // While it is locked, it may be between its removal and its restore.
        let Some(lock) = sandbox.try_lock().await? else { return Ok(false) };
        if detached && sandbox.inspect().await?.state != State::Missing {
            return Ok(false);
        }
        sandbox.remove_locked(lock).await.map(|()| true)
    }

    /// Frees the artifact if nothing needs it, and returns whether it did.
    pub(crate) async fn collect(&self, id: Id) -> Result<bool> {
        let Some(garbage) = self.store(move |store| store.claim_garbage(id)).await? else {
            return Ok(false);
        };
        self.0
            .backends
            .at(&garbage.record().location)?
            .remove_artifact(id, garbage.folder())
            .await?;
        let pool = self.pool_folder(id);
        if_present(std::fs::remove_dir_all(&pool)).map_err(Error::at(&pool))?;
        blocking(move || garbage.delete()).await.map(|()| true)
    }

    /// Removes what the backend has finished since an artifact was given up, until it no longer can have.
    async fn remove_late(&self, record: ArtifactRecord) -> Result<()> {
        let (id, patience) = (record.id, self.timeouts().transfer);
        let no_files = self.store(|store| store.scratch(random_id())).await?;
        self.backend_at(&record.location)?.remove_artifact(id, no_files.folder()).await?;
        self.store(move |store| store.forget_late_artifact(id, patience)).await
    }

    /// For when the work itself is done, and only disk space is at stake.
    pub(crate) async fn collect_or_warn(&self, ids: impl IntoIterator<Item = Id>) {
        for id in ids {
            if let Err(error) = self.collect(id).await {
                tracing::warn!("artifact {id} is left for the next prune: {error}");
            }
        }
    }

    /// Like [`finish`], for work that returns a guard. If the caller gives up, [`Client::settle`]
    /// waits for the work, and so for the removal that follows it.
    ///
    /// The work must not call `settle`, where it would wait for itself.
    pub(crate) async fn finish_guarded<T: Send + 'static>(
        &self,
        sandbox: Option<Leaving>,
        work: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Result<T> {
        let caller = Caller { client: self, sandbox, token: Arc::default() };
        let token = caller.token.clone();
        // The guard is dropped first, and takes a token of its own.
        let (result, token) = finish(async move { Ok((work.await, token)) }).await?;
        drop(token);
        result
    }
}

/// An artifact that has no name. It is freed when this is dropped, unless a sandbox needs it by then.
pub(crate) struct Unnamed {
    client: Client,
    id: Option<Id>,
    lease: Option<Lease>,
}

impl Unnamed {
    pub(crate) fn new(client: &Client, id: Id, lease: Option<Lease>) -> Self {
        Self { client: client.clone(), id: Some(id), lease }
    }

    pub(crate) async fn free(mut self) {
        let _logged = self.begin_freeing().await;
    }

    fn begin_freeing(&mut self) -> impl Future<Output = Result<()>> + use<> {
        let (client, id) = (self.client.clone(), self.id.take());
        self.lease = None;
        finish(async move {
            client.collect_or_warn(id).await;
            Ok(())
        })
    }
}

impl Drop for Unnamed {
    fn drop(&mut self) {
        if self.id.is_some() {
            drop(self.begin_freeing());
        }
    }
}

/// Hands a removal token to work that it stops waiting for.
struct Caller<'a> {
    client: &'a Client,
    sandbox: Option<Leaving>,
    token: Arc<OnceLock<RemovalToken>>,
}

impl Drop for Caller<'_> {
    fn drop(&mut self) {
        let is_unfinished = Arc::strong_count(&self.token) > 1;
        if is_unfinished {
            self.token.get_or_init(|| self.client.removals().begin(self.sandbox.take()));
        }
    }
}
