//! The stored form of a sandbox's spec.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::num::{NonZeroU16, NonZeroU32};
use std::path::PathBuf;
use std::time::Duration;

use sandbox_spec::{
    Alias, AllowRule, Argv, Capability, Config, CopyIn, Cpus, Domain, EgressRequirement, ExtraHost,
    GuestPath, ImageRef, Mount, NetworkName, NetworkPolicy, OnBoot, Port, Ready, Root, SandboxName,
    Secret, Signal, Size, SpecError, Tmpfs, TmpfsOption, User, Volume, VolumeName,
};
use serde::{Deserialize, Serialize};

use super::{FormatError, Text, damaged, is_default, texts, value, values};

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct StoredConfig {
    image: Text<ImageRef>,
    pull: String,
    name: Option<Text<SandboxName>>,
    entrypoint: Option<Vec<String>>,
    command: Option<Vec<String>>,
    env: BTreeMap<String, String>,
    workdir: Option<Text<GuestPath>>,
    user: Option<Text<User>>,
    labels: BTreeMap<String, String>,
    cpus: Option<Text<Cpus>>,
    memory: Option<Text<Size>>,
    processes: Option<NonZeroU32>,
    shm: Option<Text<Size>>,
    lifetime_ms: Option<u64>,
    root: StoredRoot,
    dropped_capabilities: Vec<Text<Capability>>,
    ports: Vec<Text<Port>>,
    mounts: Vec<StoredMount>,
    tmpfs: Vec<StoredTmpfs>,
    copies: Vec<StoredCopy>,
    policy: StoredPolicy,
    network: Option<Text<NetworkName>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    aliases: Vec<Text<Alias>>,
    require_filtered: Option<StoredRequirement>,
    ssh_agent: bool,
    secrets: Vec<Text<Secret>>,
    on_boot: Vec<StoredOnBoot>,
    ready: Vec<StoredReady>,
    ready_timeout_ms: Option<u64>,

    // Format 2. Each key is left out at its default, which also keeps the keys of seeds as they are.
    #[serde(default, skip_serializing_if = "is_default")]
    read_only: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    volumes: Vec<StoredVolume>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    host_ports: Vec<NonZeroU16>,
    #[serde(default, skip_serializing_if = "is_default")]
    init: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    stdin: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    terminal: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    stop_signal: Option<Text<Signal>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    hostname: Option<Text<Alias>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    added_capabilities: Vec<Text<Capability>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    extra_hosts: Vec<Text<ExtraHost>>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct StoredVolume {
    name: Option<Text<VolumeName>>,
    guest: Text<GuestPath>,
    read_only: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum StoredRoot {
    Default,
    Disk(Text<Size>),
    Tmpfs(Text<Size>),
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct StoredMount {
    host: PathBuf,
    guest: Text<GuestPath>,
    read_only: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct StoredTmpfs {
    guest: Text<GuestPath>,
    size: Option<Text<Size>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    options: Vec<Text<TmpfsOption>>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct StoredCopy {
    host: PathBuf,
    /// With `/.` at its end if it is the copy's own path.
    guest: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    owner: Option<Text<User>>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum StoredPolicy {
    Default,
    Public,
    None,
    Allow(Vec<Text<AllowRule>>),
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct StoredRequirement {
    targets: Vec<SocketAddr>,
    allowed_host_ports: Vec<u16>,
    probe_image: Option<Text<ImageRef>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    timeout_ms: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    dns_name: Option<Text<Domain>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    listener_timeout_ms: Option<u64>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct StoredOnBoot {
    script: String,
    user: Option<Text<User>>,
    background: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
enum StoredReady {
    Exec(Vec<String>),
    Port(u16),
    Http { port: u16, path: String, status: Option<u16> },
    Log { pattern: String, times: u32 },
    HealthCheck,
    Health { command: Option<Vec<String>>, timeout_ms: Option<u64> },
    Custom(String),
}

impl StoredConfig {
    pub(super) fn of(config: &Config) -> Result<Self, FormatError> {
        // Only a newer sandbox-spec has further variants. Dropping one could drop a wall.
        let unknown = |what| damaged(format!("this release cannot store that {what}"));
        let owned = |(key, value): (&str, &str)| (key.to_owned(), value.to_owned());
        let words = |argv: &Argv| argv.words().to_vec();
        let millis = |time: Duration| time.as_millis().try_into().unwrap_or(u64::MAX);
        let mount = |mount: &Mount| StoredMount {
            host: mount.host.clone(),
            guest: Text(mount.guest.clone()),
            read_only: mount.read_only,
        };
        let tmpfs = |tmpfs: &Tmpfs| StoredTmpfs {
            guest: Text(tmpfs.guest.clone()),
            size: tmpfs.size.map(Text),
            options: texts(&tmpfs.options),
        };
        let copy = |copy: &CopyIn| StoredCopy {
            host: copy.host.clone(),
            guest: format!("{}{}", copy.guest, if copy.is_exact { "/." } else { "" }),
            owner: copy.owner.clone().map(Text),
        };
        let volume = |volume: &Volume| StoredVolume {
            name: volume.name.clone().map(Text),
            guest: Text(volume.guest.clone()),
            read_only: volume.read_only,
        };
        let on_boot = |command: &OnBoot| StoredOnBoot {
            script: command.script.clone(),
            user: command.user.clone().map(Text),
            background: command.background,
        };
        let ready = |check: &Ready| match check.clone() {
            Ready::Exec(argv) => Ok(StoredReady::Exec(argv)),
            Ready::Port(port) => Ok(StoredReady::Port(port)),
            Ready::Http { port, path, status, .. } => Ok(StoredReady::Http { port, path, status }),
            Ready::Log { pattern, times, .. } => Ok(StoredReady::Log { pattern, times }),
            Ready::HealthCheck => Ok(StoredReady::HealthCheck),
            Ready::Health { command, timeout, .. } => {
                Ok(StoredReady::Health { command, timeout_ms: timeout.map(millis) })
            }
            Ready::Custom(name) => Ok(StoredReady::Custom(name)),
            _ => Err(unknown("readiness check")),
        };
        Ok(Self {
            image: Text(config.image.clone()),
            pull: config.pull.as_str().to_owned(),
            name: config.name.clone().map(Text),
            entrypoint: config.entrypoint.as_ref().map(words),
            command: config.command.as_ref().map(words),
            env: config.env.iter().map(owned).collect(),
            workdir: config.workdir.clone().map(Text),
            user: config.user.clone().map(Text),
            labels: config.labels.iter().map(owned).collect(),
            cpus: config.limits.cpus.map(Text),
            memory: config.limits.memory.map(Text),
            processes: config.limits.processes,
            shm: config.limits.shm.map(Text),
            lifetime_ms: config.limits.lifetime.map(millis),
            root: match config.root {
                Root::Default => StoredRoot::Default,
                Root::Disk(size) => StoredRoot::Disk(Text(size)),
                Root::Tmpfs(size) => StoredRoot::Tmpfs(Text(size)),
                _ => return Err(unknown("root")),
            },
            dropped_capabilities: texts(&config.dropped_capabilities),
            ports: texts(&config.ports),
            mounts: config.mounts.iter().map(mount).collect(),
            tmpfs: config.tmpfs.iter().map(tmpfs).collect(),
            copies: config.copies.iter().map(copy).collect(),
            policy: match &config.policy {
                NetworkPolicy::Default => StoredPolicy::Default,
                NetworkPolicy::Public => StoredPolicy::Public,
                NetworkPolicy::None => StoredPolicy::None,
                NetworkPolicy::Allow(rules) => StoredPolicy::Allow(texts(rules)),
                _ => return Err(unknown("policy")),
            },
            host_ports: config.host_ports.clone(),
            network: config.network.clone().map(Text),
            aliases: texts(&config.aliases),
            require_filtered: config.require_filtered.clone().map(|check| StoredRequirement {
                targets: check.targets,
                allowed_host_ports: check.allowed_host_ports,
                probe_image: check.probe_image.map(Text),
                timeout_ms: check.timeout.map(millis),
                dns_name: check.dns_name.map(Text),
                listener_timeout_ms: check.listener_timeout.map(millis),
            }),
            ssh_agent: config.ssh_agent,
            secrets: texts(&config.secrets),
            on_boot: config.on_boot.iter().map(on_boot).collect(),
            ready: config.ready.iter().map(ready).collect::<Result<_, _>>()?,
            ready_timeout_ms: config.ready_timeout.map(millis),
            read_only: config.read_only,
            init: config.init,
            stdin: config.stdin,
            terminal: config.terminal,
            stop_signal: config.stop_signal.clone().map(Text),
            hostname: config.hostname.clone().map(Text),
            added_capabilities: texts(&config.added_capabilities),
            extra_hosts: texts(&config.extra_hosts),
            volumes: config.volumes.iter().map(volume).collect(),
        })
    }

    pub(super) fn into_config(self) -> Result<Config, SpecError> {
        let mut config = Config::new(self.image.0);
        config.pull = self.pull.parse()?;
        config.name = self.name.map(value);
        config.entrypoint = self.entrypoint.map(Argv::new).transpose()?;
        config.command = self.command.map(Argv::new).transpose()?;
        self.env.iter().try_for_each(|(key, value)| config.env.set(key, value))?;
        config.workdir = self.workdir.map(value);
        config.user = self.user.map(value);
        self.labels.iter().try_for_each(|(key, value)| config.labels.set(key, value))?;
        config.limits.cpus = self.cpus.map(value);
        config.limits.memory = self.memory.map(value);
        config.limits.processes = self.processes;
        config.limits.shm = self.shm.map(value);
        config.limits.lifetime = self.lifetime_ms.map(Duration::from_millis);
        config.root = match self.root {
            StoredRoot::Default => Root::Default,
            StoredRoot::Disk(size) => Root::Disk(size.0),
            StoredRoot::Tmpfs(size) => Root::Tmpfs(size.0),
        };
        config.dropped_capabilities = values(self.dropped_capabilities);
        config.ports = values(self.ports);
        config.mounts = self
            .mounts
            .into_iter()
            .map(|mount| Mount::new(mount.host, mount.guest.0, mount.read_only))
            .collect();
        for StoredTmpfs { guest, size, options } in self.tmpfs {
            let mut tmpfs = Tmpfs::new(guest.0, size.map(value));
            tmpfs.options = values(options);
            config.tmpfs.push(tmpfs);
        }
        for StoredCopy { host, guest, owner } in self.copies {
            let mut copy = CopyIn::new("", &guest)?;
            (copy.host, copy.owner) = (host, owner.map(value));
            copy.is_exact = guest.ends_with("/.");
            config.copies.push(copy);
        }
        config.policy = match self.policy {
            StoredPolicy::Default => NetworkPolicy::Default,
            StoredPolicy::Public => NetworkPolicy::Public,
            StoredPolicy::None => NetworkPolicy::None,
            StoredPolicy::Allow(rules) => NetworkPolicy::Allow(values(rules)),
        };
        config.host_ports = self.host_ports;
        config.network = self.network.map(value);
        config.aliases = values(self.aliases);
        config.require_filtered = self.require_filtered.map(|stored| {
            let mut check = EgressRequirement::default();
            check.targets = stored.targets;
            check.allowed_host_ports = stored.allowed_host_ports;
            check.probe_image = stored.probe_image.map(value);
            check.timeout = stored.timeout_ms.map(Duration::from_millis);
            check.dns_name = stored.dns_name.map(value);
            check.listener_timeout = stored.listener_timeout_ms.map(Duration::from_millis);
            check
        });
        config.ssh_agent = self.ssh_agent;
        config.secrets = values(self.secrets);
        for stored in self.on_boot {
            let mut command = OnBoot::shell(stored.script);
            (command.user, command.background) = (stored.user.map(value), stored.background);
            config.on_boot.push(command);
        }
        let ready = |stored| match stored {
            StoredReady::Exec(argv) => Ready::exec(argv),
            StoredReady::Port(port) => Ready::port(port),
            StoredReady::Http { port, path, status: None } => Ready::http(port, path),
            StoredReady::Http { port, path, status: Some(status) } => {
                Ready::http_status(port, path, status)
            }
            StoredReady::Log { pattern, times } => Ready::log_times(pattern, times),
            StoredReady::HealthCheck => Ready::health_check(),
            StoredReady::Health { command, timeout_ms } => {
                Ready::health_check_with(command, timeout_ms.map(Duration::from_millis))
            }
            StoredReady::Custom(name) => Ready::custom(name),
        };
        config.ready = self.ready.into_iter().map(ready).collect();
        config.ready_timeout = self.ready_timeout_ms.map(Duration::from_millis);
        config.read_only = self.read_only;
        (config.init, config.stdin, config.terminal) = (self.init, self.stdin, self.terminal);
        config.stop_signal = self.stop_signal.map(value);
        config.hostname = self.hostname.map(value);
        config.added_capabilities = values(self.added_capabilities);
        config.extra_hosts = values(self.extra_hosts);
        for StoredVolume { name, guest, read_only } in self.volumes {
            config.volumes.push(Volume::new(name.map(value), guest.0, read_only));
        }
        config.check().map(|()| config)
    }
}
