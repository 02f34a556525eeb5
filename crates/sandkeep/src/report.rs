//! The `--json` shapes that several verbs share. Scripts rely on these keys.
//!
//! A verb prints the same keys each time: what is absent is `null`, or an empty array.

use sandbox_core::registry::Scope;
use sandbox_core::spec::{EgressRequirement, Port, Root, Size};
use sandbox_core::{Checkpoint, Ready, Sandbox, SandboxInfo, State};
use serde_json::{Map, Value, json};

/// What every result about a sandbox starts with, then the keys of `more`.
pub(crate) fn about(sandbox: &Sandbox, more: Value) -> Value {
    merged(json!({ "name": sandbox.name().as_str(), "backend": sandbox.backend_name() }), more)
}

pub(crate) fn merged(mut object: Value, more: Value) -> Value {
    if let (Value::Object(object), Value::Object(more)) = (&mut object, more) {
        object.extend(more);
    }
    object
}

pub(crate) fn summary(info: &SandboxInfo) -> Value {
    json!({
        "name": info.name.as_str(),
        "backend": info.backend,
        "state": info.state.to_string(),
        "exit_code": if let State::Exited(code) = info.state { code } else { None },
        "gateway": info.gateway.map(|state| state.to_string()),
        "image": info.config.image.as_str(),
        "created": info.created.to_string(),
        "detached": info.detached,
        "ports": ports(&info.ports),
        "labels": object(info.config.labels.iter()),
    })
}

pub(crate) fn details(info: &SandboxInfo) -> Value {
    let (config, limits) = (&info.config, &info.config.limits);
    let (root, root_size) = match config.root {
        Root::Tmpfs(size) => ("tmpfs", Some(size)),
        Root::Disk(size) => ("disk", Some(size)),
        _ => ("disk", None),
    };
    let mounts = config.mounts.iter().map(|mount| {
        json!({
            "host": mount.host.to_string_lossy(),
            "guest": mount.guest.as_str(),
            "read_only": mount.read_only,
        })
    });
    let on_boot = config.on_boot.iter().map(|command| {
        json!({
            "script": command.script,
            "user": command.user.as_ref().map(ToString::to_string),
            "background": command.background,
        })
    });
    let tmpfs = config.tmpfs.iter().map(
        |tmpfs| json!({ "guest": tmpfs.guest.as_str(), "bytes": tmpfs.size.map(Size::bytes), "options": texts(&tmpfs.options) }),
    );
    let more = json!({
        "command": info.workload.argv.words(),
        "env": object(config.env.iter()),
        "workdir": config.workdir.as_ref().map(ToString::to_string),
        "user": config.user.as_ref().map(ToString::to_string),
        "limits": {
            "cpus": limits.cpus.map(|cpus| f64::from(cpus.millis()) / 1000.0),
            "memory_bytes": limits.memory.map(Size::bytes),
            "processes": limits.processes,
            "shm_bytes": limits.shm.map(Size::bytes),
            "lifetime_seconds": limits.lifetime.map(|lifetime| lifetime.as_secs()),
        },
        "root": { "kind": root, "bytes": root_size.map(Size::bytes) },
        "dropped_capabilities": texts(&config.dropped_capabilities),
        "mounts": mounts.collect::<Value>(),
        "tmpfs": tmpfs.collect::<Value>(),
        "net": config.policy.name(),
        "allow": texts(config.policy.rules()),
        "network": config.network.as_ref().map(ToString::to_string),
        "ssh_agent": config.ssh_agent,
        "secrets": texts(&config.secrets),
        "on_boot": on_boot.collect::<Value>(),
    });
    let volumes = config.volumes.iter().map(|volume| {
        json!({
            "name": volume.name.as_ref().map(ToString::to_string),
            "guest": volume.guest.as_str(),
            "read_only": volume.read_only,
        })
    });
    let rest = json!({
        "init": config.init,
        "stdin": config.stdin,
        "terminal": config.terminal,
        "stop_signal": info.workload.stop_signal.as_str(),
        "hostname": config.hostname.as_ref().map(ToString::to_string),
        "read_only": config.read_only,
        "added_capabilities": texts(&config.added_capabilities),
        "volumes": volumes.collect::<Value>(),
        "aliases": texts(&config.aliases),
        "extra_hosts": texts(&config.extra_hosts),
        "ready": config.ready.iter().map(check).collect::<Value>(),
        "ready_timeout_seconds": config.ready_timeout.map(|time| time.as_secs_f64()),
        "require_filtered": config.require_filtered.as_ref().map(requirement),
    });
    merged(merged(summary(info), more), rest)
}

fn check(check: &Ready) -> Value {
    match check {
        Ready::Exec(command) => json!({ "kind": "exec", "command": command }),
        Ready::Health { command: Some(command), timeout, .. } => {
            let seconds = timeout.map(|time| time.as_secs_f64());
            json!({ "kind": "exec", "command": command, "timeout_seconds": seconds })
        }
        Ready::Port(port) => json!({ "kind": "port", "port": port }),
        Ready::Http { port, path, status, .. } => {
            json!({ "kind": "http", "port": port, "path": path, "status": status })
        }
        Ready::Log { pattern, times, .. } => {
            json!({ "kind": "log", "pattern": pattern, "times": times })
        }
        Ready::Custom(name) => json!({ "kind": "custom", "name": name }),
        other => json!({ "kind": "other", "description": other.to_string() }),
    }
}

fn requirement(check: &EgressRequirement) -> Value {
    json!({
        "targets": texts(&check.targets),
        "allowed_host_ports": check.allowed_host_ports,
        "probe_image": check.probe_image.as_ref().map(ToString::to_string),
        "dns_name": check.dns_name.as_ref().map(ToString::to_string),
        "timeout_seconds": check.timeout.map(|time| time.as_secs_f64()),
        "listener_timeout_seconds": check.listener_timeout.map(|time| time.as_secs_f64()),
    })
}

pub(crate) fn checkpoint(checkpoint: &Checkpoint) -> Value {
    json!({
        "name": checkpoint.name.as_str(),
        "namespace": checkpoint.namespace.as_str(),
        "backend": checkpoint.location.backend,
        "scope": scope_name(checkpoint),
        "source": checkpoint.source.as_str(),
        "image": checkpoint.config.image.as_str(),
        "created": checkpoint.created.to_string(),
        "net": checkpoint.config.policy.name(),
        "volumes": texts(&checkpoint.artifact.volumes),
    })
}

pub(crate) fn scope_name(checkpoint: &Checkpoint) -> &'static str {
    if checkpoint.artifact.scope == Scope::Disk { "disk" } else { "full" }
}

pub(crate) fn ports(ports: &[Port]) -> Value {
    let port = |port: &Port| {
        json!({
            "address": port.bind,
            "host": port.host,
            "guest": port.guest,
            "protocol": port.protocol.to_string(),
        })
    };
    ports.iter().map(port).collect()
}

pub(crate) fn texts(values: &[impl ToString]) -> Vec<String> {
    values.iter().map(ToString::to_string).collect()
}

fn object<'a>(pairs: impl Iterator<Item = (&'a str, &'a str)>) -> Map<String, Value> {
    pairs.map(|(key, value)| (key.to_owned(), value.into())).collect()
}
