//! A registry behind a wire, and homes that are signed in to it.

use std::fs;

use serde_json::{Value, json};
use testkit::{Registry, Way, Wire};

use crate::support::Sandkeep;

pub(crate) const MB: u64 = 1_000_000;

/// `ada:secret` and `ada:wrong`, as `docker login` stores them.
pub(super) const RIGHT: &str = "YWRhOnNlY3JldA==";
pub(super) const WRONG: &str = "YWRhOndyb25n";

pub(crate) struct Hub {
    pub(super) wire: Wire,
    pub(super) registry: Registry,
}

impl Hub {
    pub(crate) fn start() -> Self {
        let registry = Registry::start("ada", "secret");
        Self { wire: Wire::to(registry.address()), registry }
    }

    pub(crate) fn host(&self) -> String {
        self.wire.address().to_string()
    }

    pub(crate) fn reference(&self, name: &str) -> String {
        format!("{}/{name}", self.host())
    }

    pub(crate) fn admit(&self, keep: &mut Sandkeep) {
        let host = self.host();
        keep.set("SANDKEEP_INSECURE_REGISTRIES", format!("other.test, {host}"));
        sign_in(keep, &host, RIGHT);
    }

    /// As on another machine, which is signed in.
    pub(crate) fn home(&self, backend: &str) -> Sandkeep {
        let mut keep = Sandkeep::isolated(backend);
        self.admit(&mut keep);
        keep
    }

    /// Runs a command, and returns its result with the bytes that went this way.
    #[track_caller]
    pub(crate) fn measure(&self, way: Way, keep: &Sandkeep, args: &str) -> (Value, u64) {
        self.wire.take_count(way);
        (keep.json(args), self.wire.take_count(way))
    }
}

pub(super) fn sign_in(keep: &mut Sandkeep, host: &str, auth: &str) {
    let folder = keep.path("docker");
    fs::create_dir_all(&folder).unwrap();
    let config = json!({ "auths": { host: { "auth": auth } } });
    fs::write(folder.join("config.json"), config.to_string()).unwrap();
    keep.set("DOCKER_CONFIG", folder);
}

/// A script that fills a file with bytes that do not compress.
pub(crate) fn noise(path: &str, megabytes: u64) -> String {
    format!("head -c {} /dev/urandom > {path}", megabytes * MB)
}
