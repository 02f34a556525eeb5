#![doc = include_str!("../README.md")]

pub mod archive;
mod error;
mod evidence;
mod format;
pub mod history;
pub mod image;
pub mod lifecycle;
pub mod mounts;
mod network;
mod options;
mod plan;
mod records;
mod rollback;
#[cfg(feature = "store")]
pub mod store;

pub use error::FormatError;
pub use evidence::{Evidence, Mismatch, Outcome, Process};
pub use format::{FORMAT_VERSION, RECORD_LIMIT, Stored, spec_key};
pub use network::NetworkRecord;
pub use options::RestoreOptions;
pub use plan::PlanError;
pub use records::{
    Artifact, ArtifactRecord, Checkpoint, Companion, Hibernation, Id, Location, SandboxRecord,
    Scope,
};
pub use rollback::RollbackPlan;
pub use {jiff, sandbox_spec as spec};
