//! The engine's replies. Only the keys in these types are read, so it may add or retype any other.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use guest_protocol::SHELL;
use sandbox_spec::{Env, GuestPath};
use serde::Deserialize;
use serde::de::IgnoredAny;

/// What sets one engine apart from another, from `GET /info`.
#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Info {
    server_version: Option<String>,
    driver_status: Option<Vec<Vec<String>>>,
    operating_system: Option<String>,
    security_options: Option<Vec<String>>,
}

impl Info {
    /// The first number of its version, or 0.
    pub fn release(&self) -> u32 {
        self.server_version.as_ref().and_then(|it| it.split('.').next()?.parse().ok()).unwrap_or(0)
    }

    /// Whether containerd keeps its images.
    pub fn has_containerd_store(&self) -> bool {
        let mut status = self.driver_status.iter().flatten().flatten();
        status.any(|it| it.starts_with("io.containerd.snapshotter"))
    }

    /// Whether it runs in Docker Desktop's VM.
    pub fn is_docker_desktop(&self) -> bool {
        self.operating_system.as_ref().is_some_and(|it| it.contains("Docker Desktop"))
    }

    /// Whether it runs without root.
    pub fn is_rootless(&self) -> bool {
        self.security_options.iter().flatten().any(|it| it == "name=rootless")
    }
}

/// An image's inspection.
#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "PascalCase")]
#[non_exhaustive]
pub struct Image {
    /// Its id.
    pub id: String,
    /// How it asks to be run.
    pub config: Option<ImageConfig>,
}

/// How an image asks to be run.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct ImageConfig {
    /// `ENTRYPOINT`.
    pub entrypoint: Option<Vec<String>>,
    /// `CMD`.
    pub cmd: Option<Vec<String>>,
    /// `USER`.
    pub user: Option<String>,
    /// `WORKDIR`.
    pub working_dir: Option<String>,
    /// `STOPSIGNAL`.
    pub stop_signal: Option<String>,
    env: Option<Vec<String>>,
    volumes: Option<BTreeMap<String, IgnoredAny>>,
    healthcheck: Option<Healthcheck>,
    shell: Option<Vec<String>>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Healthcheck {
    test: Option<Vec<String>>,
    /// In nanoseconds.
    timeout: Option<i64>,
}

impl ImageConfig {
    /// `VOLUME`. The engine takes a relative one from the root.
    pub fn volumes(&self) -> Vec<GuestPath> {
        self.volumes.iter().flatten().flat_map(|(path, _)| GuestPath::root().join(path)).collect()
    }

    /// `ENV`, without the variables that no spec could hold.
    pub fn env(&self) -> Env {
        let mut env = Env::default();
        for (key, value) in self.env.iter().flatten().filter_map(|pair| pair.split_once('=')) {
            let _ = env.set(key, value);
        }
        env
    }

    /// The `--timeout` of its `HEALTHCHECK`. Docker takes none below a millisecond.
    pub fn health_timeout(&self) -> Option<Duration> {
        let nanos = self.healthcheck.as_ref()?.timeout?.try_into().ok()?;
        Some(Duration::from_nanos(nanos)).filter(|time| time.as_millis() > 0)
    }

    /// The argv of its `HEALTHCHECK`.
    pub fn health_check(&self) -> Option<Vec<String>> {
        let (form, words) = self.healthcheck.as_ref()?.test.as_ref()?.split_first()?;
        let shell =
            || self.shell.clone().unwrap_or_else(|| vec![SHELL.to_owned(), "-c".to_owned()]);
        match form.as_str() {
            "CMD" => Some(words.to_vec()),
            "CMD-SHELL" => Some([&shell(), words].concat()),
            _ => None,
        }
    }
}

/// What a load printed.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Loaded {
    /// The images' names, or the ids of those that have none.
    pub images: Vec<String>,
    /// Each image that could not be unpacked, with the reason. The containerd store says that in
    /// passing, and keeps a name that nothing can start.
    pub broken: Vec<(String, String)>,
}

impl Loaded {
    /// Reads the `stream` texts of the reply, or the output of `docker load`.
    pub fn parse(printed: &str) -> Self {
        let after =
            |lead: &'static str| printed.lines().filter_map(move |line| line.strip_prefix(lead));
        let broken = after("Error unpacking image ").filter_map(|rest| rest.split_once(": "));
        Self {
            images: after("Loaded image: ")
                .chain(after("Loaded image ID: "))
                .map(str::to_owned)
                .collect(),
            broken: broken.map(|(name, cause)| (name.to_owned(), cause.to_owned())).collect(),
        }
    }
}

/// One of the `Mounts` in a container's inspection.
#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct MountPoint {
    source: Option<PathBuf>,
    destination: PathBuf,
}

/// Where a path in a container lies on the engine's host, if one of its `mounts` holds it.
pub fn host_path(mounts: &[MountPoint], path: &Path) -> Option<PathBuf> {
    let holders = mounts
        .iter()
        .filter_map(|mount| Some((mount, path.strip_prefix(&mount.destination).ok()?)));
    let (mount, rest) = holders.min_by_key(|(_, rest)| rest.components().count())?;
    let source = mount.source.as_ref().filter(|source| source.has_root())?;
    Some(source.components().chain(rest.components()).collect())
}

/// The id of the container that a process runs in, from the text of its `/proc/self/mountinfo`.
///
/// The engine mounts `/etc/hostname` from a folder that is named after the container.
pub fn own_container(mountinfo: &str) -> Option<&str> {
    mountinfo.lines().find_map(|line| {
        let [_, _, _, source, "/etc/hostname", ..] = line.split(' ').collect::<Vec<_>>()[..] else {
            return None;
        };
        source
            .split('/')
            .rfind(|part| part.len() == 64 && part.bytes().all(|b| b.is_ascii_hexdigit()))
    })
}
