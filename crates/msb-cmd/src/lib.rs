#![doc = include_str!("../README.md")]

mod amendment;
mod boot;
#[cfg(feature = "copy-policy")]
mod copied_policy;
mod exec;
pub mod image;
mod invocation;
pub mod launch;
mod policy;
mod probe;
mod refusal;
pub mod sandbox;
pub mod snapshot;

pub use amendment::check_disk_restorable;
pub use boot::{Boot, SSH_AGENT_PORT, check};
pub use exec::Exec;
pub use invocation::{ENV_REMOVED, ENV_SET, Invocation};
pub use probe::Probe;
pub use refusal::{Refusal, check_resumable, left_to_caller};
pub use sandbox_spec as spec;

/// `msb --version`.
pub fn version() -> Invocation {
    Invocation::new(&["--version"])
}

/// Asks msb whether this host can boot a microVM.
pub fn doctor() -> Invocation {
    Invocation::new(&["doctor"])
}
