//! Relayfile mounts: what `Orchestrator::start_relay` and the calls after it take and return.

#[cfg(feature = "relay")]
pub use relay_mount::{
    Draft, Mount, Options, Pending, Reason, Report, Started, Undeliverable, Warning,
};

/// Without the feature `relay` there is no mount, and so no report.
#[cfg(not(feature = "relay"))]
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Report {}
