//! The configuration that `inspect` reports.

use std::collections::BTreeMap;
use std::net::IpAddr;

use serde::Deserialize;

use super::{Policy, null_as_default};

/// How a sandbox is configured.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub struct Config {
    /// The digest of its image's manifest, unless its root is a host folder.
    pub manifest_digest: Option<String>,
    /// Its labels.
    #[serde(default, deserialize_with = "null_as_default")]
    pub labels: BTreeMap<String, String>,
    /// Its mounts.
    pub mounts: Vec<Mount>,
    /// Its network.
    pub network: Network,
    /// Its CPUs and memory.
    pub resources: Resources,
    /// The defaults for its commands.
    #[serde(default)]
    pub runtime: Runtime,
    /// When msb stops it.
    #[serde(default)]
    pub lifecycle: Lifecycle,
}

/// A file system mounted in the guest.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub struct Mount {
    /// msb's word for its kind, such as `Bind`, `Named` or `Tmpfs`.
    #[serde(rename = "type")]
    pub kind: String,
    /// The host path, for kinds that have one.
    pub host: Option<String>,
    /// The guest path.
    pub guest: String,
    /// Its flags.
    #[serde(default)]
    pub options: MountOptions,
}

/// The flags of a mount.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct MountOptions {
    /// The guest cannot write to it.
    pub readonly: bool,
    /// The guest cannot run programs from it.
    pub noexec: bool,
}

/// A sandbox's network.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub struct Network {
    /// Whether the guest has a network card. `--no-net` keeps the card and denies by policy.
    pub enabled: bool,
    /// The policy. `None` is msb's default, which **allows** DNS, the internet and all ingress.
    pub policy: Option<Policy>,
    /// The published ports, as configured. msb lists one even if it could not open it.
    #[serde(default)]
    pub ports: Vec<Port>,
}

/// A published port.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub struct Port {
    /// The host address that listens.
    pub host_bind: IpAddr,
    /// The port on the host.
    pub host_port: u16,
    /// The port in the guest.
    pub guest_port: u16,
    /// `tcp` or `udp`.
    pub protocol: String,
}

/// A sandbox's CPUs and memory.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub struct Resources {
    /// Virtual CPUs.
    pub cpus: u32,
    /// Memory, in MiB.
    pub memory_mib: u64,
}

/// The defaults for a sandbox's commands.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub struct Runtime {
    /// The user.
    pub user: Option<String>,
    /// The working directory.
    pub workdir: Option<String>,
}

/// When msb stops a sandbox.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub struct Lifecycle {
    /// Its maximum lifetime, in seconds.
    pub max_duration_secs: Option<u64>,
}
