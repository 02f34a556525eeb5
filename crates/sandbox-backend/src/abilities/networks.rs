//! Sandboxes that reach each other by name.

use std::path::PathBuf;

use async_trait::async_trait;
use checkpoint_registry::NetworkRecord;

use crate::{Instance, Result};

/// A backend's part in networking.
#[async_trait]
pub trait Networks: Send + Sync {
    /// Makes a network whose members reach each other by alias, and no other network's members.
    async fn create_network(&self, network: &NetworkRecord) -> Result<()>;

    /// Removes the network, if it exists.
    async fn remove_network(&self, network: &NetworkRecord) -> Result<()>;

    /// The guest's `/proc/net`, if the caller's machine can read it. It saves readiness an exec.
    async fn socket_tables(&self, _sandbox: &Instance) -> Result<Option<PathBuf>> {
        Ok(None)
    }
}
