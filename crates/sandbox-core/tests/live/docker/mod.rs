//! The tests that need Docker.

mod backend;
mod blocking;
mod engines;
mod gateway;
mod host_ports;
#[cfg(feature = "oci")]
mod hosted_images;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod jobs;
mod leaks;
mod messages;
mod mounts;
mod networks;
mod pool;
mod readiness;
mod report;
mod restart;
mod reuse;
mod seed;
mod seed_networks;
#[cfg(feature = "oci")]
mod seed_repository;
mod shared;

use crate::support::{run, try_run};

/// What the `docker` client printed. It must succeed.
#[track_caller]
fn docker(arguments: &[&str]) -> String {
    run("docker", arguments)
}

/// Whether the engine has a `container`, `volume` or `network` of that name.
fn exists(kind: &str, name: &str) -> bool {
    try_run("docker", &[kind, "inspect", name]).is_ok()
}
