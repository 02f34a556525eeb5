//! The tests that need Docker.

mod leaks;
mod networks;
mod readiness;

use crate::support::run;

fn docker(arguments: &[&str]) -> Option<String> {
    run("docker", arguments)
}

fn exists(kind: &str, name: &str) -> bool {
    docker(&[kind, "inspect", name]).is_some()
}
