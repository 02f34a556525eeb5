//! One change at a time to a sandbox, across processes; and thawing one whose freezer died.

use std::time::Duration;

use checkpoint_registry::store::Lock;

use super::Sandbox;
use crate::Result;
use crate::backend::Instance;

/// The note which says that a freeze is ours to undo, and not one that the user made.
const FROZEN: &str = "frozen";

impl Instance {
    pub(crate) fn is_frozen(&self) -> bool {
        self.note(FROZEN).is_some()
    }
}

impl Sandbox {
    pub(crate) async fn try_lock(&self) -> Result<Option<Lock>> {
        let id = self.instance().record.id;
        self.client.store(move |store| store.try_lock_sandbox(id)).await
    }

    /// Waits for the right to change the sandbox, and picks up what the last holder changed.
    pub(super) async fn lock(&self) -> Result<Lock> {
        // A blocking wait could not be cancelled, and would keep the runtime from shutting down.
        let lock = loop {
            self.reload().await?;
            match self.try_lock().await? {
                Some(lock) => break lock,
                None => tokio::time::sleep(Duration::from_millis(20)).await,
            }
        };
        self.reload().await?;
        self.thaw().await.map(|()| lock)
    }

    pub(crate) async fn thaw_if_abandoned(&self) -> Result<()> {
        match self.try_lock().await? {
            Some(_lock) => self.thaw().await,
            None => Ok(()),
        }
    }

    /// Needs the lock. Whatever this returns, [`Sandbox::thaw`] must follow.
    pub(super) async fn freeze(&self) -> Result<()> {
        let instance = self.instance();
        instance.write_note(FROZEN, b"")?;
        if self.backend.freeze(&instance).await? { Ok(()) } else { instance.remove_note(FROZEN) }
    }

    pub(super) async fn thaw(&self) -> Result<()> {
        if self.instance().is_frozen() {
            self.backend.thaw(&self.instance()).await?;
            self.instance().remove_note(FROZEN)?;
        }
        Ok(())
    }
}
