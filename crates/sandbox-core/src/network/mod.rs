//! Sandboxes that reach each other.

/// A backend's part in this.
pub trait Networks: Send + Sync {}

#[cfg(feature = "docker")]
impl Networks for crate::docker::Docker {}

#[cfg(feature = "msb")]
impl Networks for crate::msb::Msb {}
