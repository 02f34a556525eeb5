//! For integration tests: seeds, pools and reuse.

mod fingerprint;
mod keeper;
mod once;
mod pool;
mod reuse;
mod seed;
#[cfg(feature = "oci")]
mod seed_repository;
mod shared;
mod shared_sandbox;
mod surroundings;

pub use pool::Pool;
pub use seed::{SeedBuilder, SeedError, Seeding};
pub use shared::SharedPool;
pub use shared_sandbox::SharedSandbox;
