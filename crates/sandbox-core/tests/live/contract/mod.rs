//! What every backend must do.

pub(crate) mod checkpoint;
pub(crate) mod copy;
pub(crate) mod exec;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
pub(crate) mod jobs;
pub(crate) mod lifecycle;
