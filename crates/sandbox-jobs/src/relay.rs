//! Relayfile mounts: what [`Orchestrator::start_relay`](crate::Orchestrator::start_relay) and its kin take and return.

pub use relay_mount::{
    Draft, Mount, Options, Pending, Reason, Report, Started, Undeliverable, Warning,
};
