//! A spec as a container's settings, and what Docker cannot honour. No I/O.

use std::collections::HashMap;

use bollard::models::{
    ContainerCreateBody, EndpointSettings, HostConfig, Mount, MountType, NetworkingConfig,
    PortBinding,
};
use checkpoint_registry::SandboxRecord;
use sandbox_spec::{Config, NetworkPolicy, Port, Root, Size};

use crate::{Error, ErrorKind, Result};

/// The label that marks a container as ours, with the sandbox's id as its value.
pub(crate) const ID_LABEL: &str = "sandkeep.id";

pub(super) fn check(config: &Config) -> Result<()> {
    let on_msb = "use the backend msb";
    let unpublishable = matches!(network_mode(config).as_deref(), Some("none" | "host"));
    let is_built_in =
        unpublishable || matches!(network_mode(config).as_deref(), Some("bridge" | "default"));
    let refusals = [
        (
            !matches!(config.policy, NetworkPolicy::Default | NetworkPolicy::None),
            "enforce an allowlist alone",
            "use the backend msb, or close a network with `sandkeep egress rules`",
        ),
        (
            unpublishable && !config.ports.is_empty(),
            "publish a port without a network of the sandbox's own",
            "drop the port, or use the backend msb",
        ),
        (
            is_built_in && !config.aliases.is_empty(),
            "give an alias on one of its built-in networks",
            "make a network, and join that",
        ),
        (
            matches!(config.root, Root::Tmpfs(_)),
            "keep a root file system in memory",
            "mount a tmpfs where it is needed, or use the backend msb",
        ),
        (matches!(config.root, Root::Disk(_)), "limit a root disk on its usual storage", on_msb),
        (config.limits.lifetime.is_some(), "end a sandbox after a maximum lifetime", on_msb),
        (
            config.ssh_agent,
            "forward the SSH agent over vsock",
            "mount the agent's socket, or use the backend msb",
        ),
        (!config.secrets.is_empty(), "keep a secret from the guest", on_msb),
    ];
    match refusals.into_iter().find(|(asked, ..)| *asked) {
        Some((_, ability, remedy)) => {
            Err(Error::new(ErrorKind::Unsupported, format!("docker cannot {ability}; {remedy}")))
        }
        None => Ok(()),
    }
}

pub(crate) fn body(record: &SandboxRecord) -> Result<ContainerCreateBody> {
    let config = &record.config;
    let labels = config.labels.iter().map(|(key, value)| (key.to_owned(), value.to_owned()));
    Ok(ContainerCreateBody {
        image: Some(config.image.to_string()),
        // With an entrypoint given, the engine adds no command of the image's.
        entrypoint: Some(record.workload.argv.words().to_vec()),
        env: Some(config.env.iter().map(|(key, value)| format!("{key}={value}")).collect()),
        working_dir: config.workdir.as_ref().map(ToString::to_string),
        user: config.user.as_ref().map(ToString::to_string),
        hostname: config.hostname.as_ref().map(ToString::to_string),
        stop_signal: config.stop_signal.as_ref().map(ToString::to_string),
        tty: Some(config.terminal),
        open_stdin: Some(config.stdin),
        // Without this, the end of an attached caller's input would not reach the workload.
        stdin_once: Some(config.stdin),
        labels: Some(labels.chain([(ID_LABEL.to_owned(), record.id.to_string())]).collect()),
        exposed_ports: Some(config.ports.iter().map(port_key).collect()),
        host_config: Some(host_config(config)?),
        networking_config: aliases(config),
        ..Default::default()
    })
}

fn host_config(config: &Config) -> Result<HostConfig> {
    let mut port_bindings = HashMap::<_, Option<Vec<_>>>::new();
    for port in &config.ports {
        let binding = PortBinding {
            host_ip: Some(port.bind.to_string()),
            host_port: port.host.map(|host| host.to_string()),
        };
        port_bindings.entry(port_key(port)).or_default().get_or_insert_default().push(binding);
    }
    let memory = config.limits.memory.map(Size::bytes);
    Ok(HostConfig {
        memory,
        // The total with swap, which by default is twice the limit.
        memory_swap: memory,
        nano_cpus: config.limits.cpus.map(|cpus| i64::from(cpus.millis()) * 1_000_000),
        pids_limit: config.limits.processes.map(|count| count.get().into()),
        shm_size: config.limits.shm.map(Size::bytes),
        cap_drop: Some(config.dropped_capabilities.iter().map(ToString::to_string).collect()),
        cap_add: Some(config.added_capabilities.iter().map(ToString::to_string).collect()),
        extra_hosts: Some(config.extra_hosts.iter().map(ToString::to_string).collect()),
        // Left out, it is the engine's own default.
        init: config.init.then_some(true),
        readonly_rootfs: Some(config.read_only),
        network_mode: network_mode(config),
        port_bindings: Some(port_bindings),
        tmpfs: Some(
            config
                .tmpfs
                .iter()
                .map(|tmpfs| (tmpfs.guest.to_string(), tmpfs.mount_options()))
                .collect(),
        ),
        mounts: Some(mounts(config)?),
        ..Default::default()
    })
}

fn mounts(config: &Config) -> Result<Vec<Mount>> {
    let binds = config.mounts.iter().map(|mount| {
        let not_text = || {
            Error::new(
                ErrorKind::Invalid,
                format!("the path {:?} is not UTF-8; rename it", mount.host),
            )
        };
        Ok(Mount {
            typ: Some(MountType::BIND),
            source: Some(mount.host.to_str().ok_or_else(not_text)?.to_owned()),
            target: Some(mount.guest.to_string()),
            read_only: Some(mount.read_only),
            ..Default::default()
        })
    });
    let volumes = config.volumes.iter().map(|volume| {
        Ok(Mount {
            typ: Some(MountType::VOLUME),
            source: volume.name.as_ref().map(ToString::to_string),
            target: Some(volume.guest.to_string()),
            read_only: Some(volume.read_only),
            ..Default::default()
        })
    });
    binds.chain(volumes).collect()
}

fn aliases(config: &Config) -> Option<NetworkingConfig> {
    let network = config.network.as_ref().filter(|_| !config.aliases.is_empty())?;
    let aliases = Some(config.aliases.iter().map(ToString::to_string).collect());
    let endpoint = EndpointSettings { aliases, ..Default::default() };
    Some(NetworkingConfig { endpoints_config: Some([(network.to_string(), endpoint)].into()) })
}

fn network_mode(config: &Config) -> Option<String> {
    match config.policy {
        NetworkPolicy::Default => config.network.as_ref().map(ToString::to_string),
        _ => Some("none".to_owned()),
    }
}

pub(super) fn port_key(port: &Port) -> String {
    format!("{}/{}", port.guest, port.protocol)
}
