//! Removing a sandbox: on request, or when its guard drops.

use super::Sandbox;
use crate::Result;
use crate::background::finish;

impl Sandbox {
    /// Removes it in any state, with its volumes. Unlike a drop, this reports a failure.
    pub async fn remove(mut self) -> Result<()> {
        self.begin_removal().await
    }

    /// Lets it outlive this handle and this process.
    pub async fn detach(&mut self) -> Result<()> {
        self.update(|record| record.detached = true).await?;
        self.owner = None;
        Ok(())
    }

    fn begin_removal(&mut self) -> impl Future<Output = Result<()>> + use<> {
        let (sandbox, held) = (self.view(), (self.owner.take(), self.client.removal_token()));
        finish(async move {
            let result = sandbox.destroy().await;
            if let (Err(error), (Some(_), _)) = (&result, held) {
                tracing::warn!(
                    "the sandbox {} is left for `sandkeep prune`: {error}",
                    sandbox.name
                );
            }
            result
        })
    }

    /// The record goes last, so that whatever is left can be found again.
    pub(super) async fn destroy(&self) -> Result<()> {
        let instance = self.instance();
        self.backend.remove(&instance).await?;
        let (name, id) = (self.name.clone(), instance.record.id);
        let last = self.client.store(move |store| store.remove_sandbox(&name, id)).await?;
        self.client.collect_or_warn(last.as_ref().unwrap_or(&instance.record).artifacts()).await;
        Ok(())
    }
}

impl Drop for Sandbox {
    /// Inside a runtime this does not block: the runtime waits for the removal as it shuts down.
    fn drop(&mut self) {
        if self.owner.is_some() {
            drop(self.begin_removal());
        }
    }
}
