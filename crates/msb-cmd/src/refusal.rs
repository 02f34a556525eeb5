//! What msb cannot express.

use std::time::Duration;

use sandbox_spec::{AllowRule, Config, Root, Size, Target};

/// An option that msb has no way to honour.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("msb cannot take {what}: {remedy}")]
#[non_exhaustive]
pub struct Refusal {
    /// The option.
    pub what: String,
    /// The reason, and the way out.
    pub remedy: &'static str,
    /// Whether a command can have this option, although the workload cannot.
    pub works_in_exec: bool,
}

impl Refusal {
    pub(crate) fn new(what: impl Into<String>, remedy: &'static str) -> Self {
        Self { what: what.into(), remedy, works_in_exec: false }
    }
}

fn refuse(asked: bool, what: &str, remedy: &'static str) -> Result<(), Refusal> {
    if asked { Err(Refusal::new(what, remedy)) } else { Ok(()) }
}

/// Refuses the options that msb lacks.
pub fn check(config: &Config) -> Result<(), Refusal> {
    let inside = "root in a microVM could undo it; limit its memory and CPUs, run as another user, or use Docker";
    refuse(config.limits.processes.is_some(), "a process limit", inside)?;
    refuse(!config.dropped_capabilities.is_empty(), "dropped capabilities", inside)?;
    refuse(config.read_only, "a read-only root", inside)?;
    let has_all = "root in a microVM has them all; leave them out";
    refuse(!config.added_capabilities.is_empty(), "added capabilities", has_all)?;
    let on_disk = "its checkpoints hold only the root disk; mount a host folder, or use Docker";
    refuse(!config.volumes.is_empty(), "a volume", on_disk)?;
    let in_guest = "set that with an on-boot command, or use Docker";
    refuse(config.hostname.is_some(), "a host name", in_guest)?;
    refuse(!config.extra_hosts.is_empty(), "extra hosts", in_guest)?;
    refuse(
        config.stdin || config.terminal,
        "stdin or a terminal for the workload",
        "a command can have them, so give it an idle workload such as `sleep infinity`",
    )
    .map_err(|refusal| Refusal { works_in_exec: true, ..refusal })?;
    refuse(
        config.network.is_some(),
        "a named network",
        "microVMs share no network; publish a port, or use Docker",
    )?;
    let too_small = matches!(config.root, Root::Disk(size) if size.bytes() < 256 << 20);
    refuse(too_small, "a root disk under 256M", "it cannot format one; ask for more")?;
    for (key, _) in config.labels.iter() {
        let reserved =
            ["sandbox.", "microsandbox.", "service."].iter().any(|prefix| key.starts_with(prefix));
        refuse(
            reserved,
            &format!("the label {key}"),
            "its prefix is reserved; choose another key",
        )?;
    }
    for (key, _) in config.env.iter() {
        refuse(
            key.starts_with("MSB_"),
            &format!("the variable {key}"),
            "the prefix MSB_ is reserved; rename it",
        )?;
    }
    // Building the flags finds the values that they cannot hold.
    crate::boot::limits(crate::version(), config)
        .and_then(|call| crate::boot::mounts(call, config))
        .map(drop)
}

/// Refuses the options that a restore of memory would drop: `msb restore` has fewer flags than `create`.
///
/// A disk snapshot can have most of them back: see [`Boot::restore_disk`](crate::Boot::restore_disk).
pub fn check_resumable(config: &Config) -> Result<(), Refusal> {
    let no_secrets =
        "they come back only with a cold boot; use a disk checkpoint, or stop and start";
    refuse(!config.secrets.is_empty(), "secrets through a restore", no_secrets)?;
    let no_domains = "TLS by name comes back only with a cold boot; use a disk checkpoint, or stop and start, or allow addresses instead";
    refuse(has_domain_rule(config), "a domain rule through a restore", no_domains)
}

/// The options of `config` that are in neither call of a [`Boot`](crate::Boot), each with the way to honour it.
///
/// msb has no flag for them, or its `restore` has none.
pub fn left_to_caller(config: &Config) -> Vec<(&'static str, &'static str)> {
    let (each_exec, once_up) =
        ("pass it to each `Exec`", "do it with an `Exec`, once the guest is up");
    let has_workload = config.entrypoint.is_some() || config.command.is_some();
    let options = [
        (config.env.iter().next().is_some(), "env", each_exec),
        (config.workdir.is_some(), "workdir", each_exec),
        (!config.tmpfs.is_empty(), "tmpfs", "mount it in the guest"),
        (config.limits.shm.is_some(), "shm", "remount /dev/shm in the guest"),
        (!config.copies.is_empty(), "copies", "use `sandbox::copy_in`"),
        (!config.files.is_empty(), "files", once_up),
        (config.require_filtered.is_some(), "require_filtered", "check from a `Probe` first"),
        (has_workload, "command", once_up),
        (config.init, "init", "nothing: the guest's agent is process 1, and reaps"),
        (config.stop_signal.is_some(), "stop_signal", "send it to the workload before a stop"),
        (!config.on_boot.is_empty(), "on_boot", once_up),
        (!config.ready.is_empty(), "ready", once_up),
    ];
    options
        .into_iter()
        .filter(|(is_set, ..)| *is_set)
        .map(|(_, option, how)| (option, how))
        .collect()
}

pub(crate) fn has_domain_rule(config: &Config) -> bool {
    config.policy.rules().iter().any(is_by_name)
}

pub(crate) fn is_by_name(rule: &AllowRule) -> bool {
    matches!(rule.target(), Target::Domain(_) | Target::Suffix(_))
}

pub(crate) fn mib(size: Size) -> Result<String, Refusal> {
    let mib = size.whole_mib().filter(|mib| u32::try_from(*mib).is_ok());
    mib.map(|mib| format!("{mib}M"))
        .ok_or_else(|| Refusal::new(format!("the size {size}"), "use a whole number of MiB"))
}

pub(crate) fn seconds(time: Duration) -> Result<String, Refusal> {
    refuse(
        time.is_zero() || time.subsec_nanos() != 0,
        &format!("the lifetime {time:?}"),
        "use whole seconds",
    )?;
    Ok(format!("{}s", time.as_secs()))
}
