//! The contract on both backends, and what is particular to each.
//!
//! On Docker each clause has a sandbox of its own. On msb they share one, since boots are scarce.

mod docker;
// relayfile-mount, which the tests of jobs run, is fetched for this platform only.
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod local_jobs;
mod msb;
mod support;
