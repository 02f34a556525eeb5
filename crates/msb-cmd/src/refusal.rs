//! What msb cannot express.

use std::time::Duration;

use sandbox_spec::{AllowRule, Config, Size, Target};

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

pub(crate) fn refuse(asked: bool, what: &str, remedy: &'static str) -> Result<(), Refusal> {
    if asked { Err(Refusal::new(what, remedy)) } else { Ok(()) }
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
