//! Relaying the guest's connections to ports on the caller's loopback.

use std::sync::PoisonError;

use sandbox_backend::background::finish;

use super::SandboxHandle;
use crate::Result;

impl SandboxHandle {
    /// Runs the relay for as long as this handle lives, where the backend needs this process for that.
    pub(crate) async fn relay_host_ports(&self) -> Result<()> {
        let (backend, instance) = (self.backend.clone(), self.instance());
        if instance.record.config.host_ports.is_empty() {
            return Ok(());
        }
        // On our own runtime, where its tasks go on while the caller blocks.
        let opened = finish(async move { backend.relay_host_ports(&instance).await }).await?;
        *self.relay.lock().unwrap_or_else(PoisonError::into_inner) = opened;
        Ok(())
    }
}
