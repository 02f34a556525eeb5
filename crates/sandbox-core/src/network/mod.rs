//! Sandboxes that reach each other.

#[cfg(feature = "docker")]
mod docker;

use std::path::PathBuf;

use crate::Result;
use crate::backend::{Instance, async_trait};

/// A backend's part in networking.
#[async_trait]
#[allow(unused_variables, reason = "the names document the defaults' parameters")]
pub trait Networks: Send + Sync {
    /// The guest's `/proc/net`, if the caller's machine can read it. It saves readiness an exec.
    async fn socket_tables(&self, sandbox: &Instance) -> Result<Option<PathBuf>> {
        Ok(None)
    }
}

#[cfg(feature = "msb")]
impl Networks for crate::msb::Msb {}
