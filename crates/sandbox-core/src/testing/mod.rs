//! For integration tests: seeds, pools, reuse, and a report when a test fails.

mod fingerprint;
mod pool;
mod report;
mod seed;
mod turn;

pub use pool::Pool;
#[allow(unused_imports, reason = "the drop of a sandbox is about to call it")]
pub(crate) use report::report_if_panicking;
pub use seed::SeedError;
pub(crate) use seed::Seeding;
