//! Removing what a killed owner leaves.

/// A backend's part in this.
pub trait Reaper: Send + Sync {}

#[cfg(feature = "docker")]
impl Reaper for crate::docker::Docker {}

#[cfg(feature = "msb")]
impl Reaper for crate::msb::Msb {}
