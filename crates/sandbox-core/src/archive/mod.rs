//! Checkpoints as files.

/// A backend's part in this.
pub trait Porter: Send + Sync {}

#[cfg(feature = "docker")]
impl Porter for crate::docker::Docker {}

#[cfg(feature = "msb")]
impl Porter for crate::msb::Msb {}
