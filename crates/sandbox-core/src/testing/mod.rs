//! For integration tests: seeds, pools, reuse, and a report when a test fails.

mod fingerprint;
mod pool;
mod report;
mod reuse;
mod seed;
mod shared;
mod turn;

pub use pool::Pool;
pub(crate) use report::report_if_panicking;
pub use seed::SeedError;
pub(crate) use seed::Seeding;
pub use shared::SharedPool;

/// Deletes what killed processes left of their turns.
pub(crate) fn sweep(client: &crate::Client) -> crate::Result<()> {
    turn::Turn::sweep(client)
}
