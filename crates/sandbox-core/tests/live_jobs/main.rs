//! Jobs, sessions and relayfile mounts, on real backends and on a provider that is not ours.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

mod checks;
#[cfg(feature = "docker")]
mod docker;
mod local;
#[cfg(feature = "msb")]
mod msb;
