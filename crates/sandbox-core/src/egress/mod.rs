//! Proving what a sandbox can reach.

use crate::{Error, ErrorKind, Result, Sandbox};

/// Runs before each cold start of the workload.
pub(crate) async fn enforce_requirement(sandbox: &Sandbox) -> Result<()> {
    match sandbox.instance().record.config.require_filtered {
        Some(_) => Err(Error::new(ErrorKind::Unsupported, "this release cannot check egress")),
        None => Ok(()),
    }
}

/// A backend's part in this.
pub trait Prober: Send + Sync {}

#[cfg(feature = "docker")]
impl Prober for crate::docker::Docker {}

#[cfg(feature = "msb")]
impl Prober for crate::msb::Msb {}
