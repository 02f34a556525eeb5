//! Who owns a sandbox, and removing it: on request, when its guard drops, or when its owner dies.

use std::time::Duration;

use sandbox_backend::abilities::shell_words;
use sandbox_backend::background::finish;

use super::Sandbox;
use super::steps::{LOCK_PAUSE, StepLock};
use crate::watcher::then_delete;
use crate::{Error, Result};

/// The note that tells a watcher, which reads no records, to leave the sandbox alone.
const DETACHED: &str = "detached";

/// The note that a removal has begun, and waits for the lock.
pub(super) const REMOVING: &str = "removing";

impl Sandbox {
    /// Removes it in any state, with its volumes. Unlike a drop, this reports a failure.
    pub async fn remove(mut self) -> Result<()> {
        self.begin_removal().await
    }

    /// Lets it outlive this handle and this process.
    pub async fn detach(&mut self) -> Result<()> {
        if let Some(leases) = self.backend.extras().leases {
            leases.release(&self.instance()).await?;
        }
        // In this order, a kill in between leaves it for a prune, and never removes a detached one.
        self.reload().await?.write_note(DETACHED, b"")?;
        if let Err(error) = self.update(|record| record.detached = true).await {
            return self.instance().remove_note(DETACHED).and(Err(error));
        }
        self.disown();
        Ok(())
    }

    /// Leaves it to another owner. Without one, the next prune removes it.
    pub(crate) fn disown(&mut self) {
        self.client.watcher().forget(self.instance().record.id);
        (self.owner, self.renewal) = (None, None);
    }

    /// Where it has a lease, stops renewing that, and makes it last for `time`.
    pub(crate) async fn extend_lease(&mut self, time: Duration) -> Result<()> {
        self.renewal = None;
        let Some(leases) = self.backend.extras().leases else { return Ok(()) };
        leases.extend(&self.instance(), time).await
    }

    pub(super) fn renew_if_owned(&mut self) {
        let leases = self.backend.extras().leases.filter(|_| self.owner.is_some());
        self.renewal = leases.map(|leases| leases.renew(&self.instance()));
    }

    /// Makes this handle an owner of a sandbox that another has disowned.
    pub(crate) async fn adopt(&mut self) -> Result<()> {
        let id = self.instance().record.id;
        let owner = self.client.store(move |store| store.own_sandbox(id)).await?;
        self.owner = Some(owner.ok_or_else(|| Error::gone(&self.name))?);
        self.renew_if_owned();
        self.watch();
        Ok(())
    }

    /// Has it removed if this process dies.
    pub(crate) fn watch(&self) {
        self.client.watcher().watch(self.instance().record.id, self.removal_script());
    }

    /// Text for `/bin/sh` that removes it, and exits with 0 if that is done or it is detached.
    pub(crate) fn removal_command(&self) -> Option<String> {
        self.removal_script()?.ok()
    }

    fn removal_script(&self) -> Option<Result<String>> {
        let instance = self.instance();
        let script =
            self.backend.extras().cleanup?.sandbox_removal(&instance).and_then(|mut script| {
                // A script cannot take the store's lock, so it deletes a record only under a name that
                // no newer sandbox can have. A chosen name is freed by the next start that asks for it.
                if instance.record.config.name.is_none() {
                    let record = instance.folder.with_file_name(format!("{}.json", self.name));
                    script = then_delete(&script, &[&record, &instance.folder])?;
                }
                Ok(format!(
                    "[ ! -e {} ] || exit 0\n{script}",
                    shell_words([instance.folder.join(DETACHED)])?
                ))
            });
        Some(script)
    }

    fn begin_removal(&mut self) -> impl Future<Output = Result<()>> + use<> {
        let token = self.client.removals().begin(Some((&self.instance().record).into()));
        let (sandbox, held) = (self.view(), (self.owner.take(), token));
        finish(async move {
            let result = sandbox.lock_and_destroy().await;
            if let (Err(error), (Some(_), _)) = (&result, held) {
                tracing::warn!("the sandbox {} is left for the next prune: {error}", sandbox.name);
            }
            result
        })
    }

    pub(crate) async fn remove_locked(&self, lock: StepLock) -> Result<()> {
        self.finish_locked(&lock, |sandbox| async move { sandbox.destroy().await }).await
    }

    async fn lock_and_destroy(&self) -> Result<()> {
        let mut lock = self.try_lock().await?;
        if lock.is_none() {
            // The holder may be waiting for the workload, which this ends. If it is making the
            // sandbox instead, the removal under the lock finds that.
            let _ = self.instance().write_unsynced_note(REMOVING, b"");
            let _ = self.backend.remove(&self.instance()).await;
        }
        while lock.is_none() {
            tokio::time::sleep(LOCK_PAUSE).await;
            lock = self.try_lock().await?;
        }
        self.destroy().await
    }

    /// Needs the lock. The record goes last, so that whatever is left can be found again.
    pub(super) async fn destroy(&self) -> Result<()> {
        let instance = self.instance();
        self.backend.remove(&instance).await?;
        for companion in &instance.record.companions {
            self.backend.remove_companion(companion).await?;
        }
        let (name, id, lineage) = (self.name.clone(), instance.record.id, self.lineage());
        self.client.watcher().forget(id);
        let last = self.client.store(move |store| store.remove_sandbox(&name, id)).await?;
        self.client.collect_or_warn(last.as_ref().unwrap_or(&instance.record).artifacts()).await;
        // An unreadable note must neither block the removal, nor leave checkpoints behind.
        if lineage.ok().is_none_or(|lineage| lineage.owns_checkpoints)
            && let Err(error) = self.client.remove_orphaned_checkpoints().await
        {
            tracing::warn!("the checkpoints of {} are left for the next prune: {error}", self.name);
        }
        if let Some(network) = &instance.record.config.network {
            self.client.collect_network_or_warn(network).await;
        }
        Ok(())
    }
}

impl Drop for Sandbox {
    /// Inside a runtime this does not block: the runtime waits for the removal as it shuts down.
    fn drop(&mut self) {
        if self.owner.is_some() {
            super::report::report_if_panicking(self);
            drop(self.begin_removal());
        }
    }
}
