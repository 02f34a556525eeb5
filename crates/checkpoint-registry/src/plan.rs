//! Working out what a restore will boot, before anything is touched.

use std::time::Duration;

use sandbox_spec::{
    Alias, Config, Env, GuestPath, Mount, NetworkName, NetworkPolicy, Port, Ready, SandboxName,
    Spec, SpecError, Volume,
};

use crate::{Checkpoint, Scope};

/// What a restore changes. By default, only the name and the host ports.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct RestoreOptions {
    /// The new sandbox's name, or `None` for a made-up one.
    pub name: Option<SandboxName>,
    /// Variables to add or replace.
    pub env: Env,
    /// Each replaces the recorded mount at its guest path, or is added.
    pub mounts: Vec<Mount>,
    /// Each replaces the recorded mapping of its guest port, or is added.
    pub ports: Vec<Port>,
    /// Replaces the recorded policy, and the recorded network with it.
    pub policy: Option<NetworkPolicy>,
    /// Replaces the recorded network.
    pub network: Option<NetworkName>,
    /// Its names on its network. It has the recorded ones only if it takes its source's name there.
    pub aliases: Vec<Alias>,
    /// Each takes the place of whatever was recorded or saved at its guest path, or is added.
    pub volumes: Vec<Volume>,
    /// Replaces the recorded readiness checks.
    pub ready: Option<Vec<Ready>>,
    /// Replaces the time that they may take.
    pub ready_timeout: Option<Duration>,
}

impl RestoreOptions {
    /// Options that only name the new sandbox.
    pub fn named(name: &str) -> Result<Self, SpecError> {
        Ok(Self { name: Some(name.parse()?), ..Self::default() })
    }

    /// The recorded spec without the mounts, ports, policy and network that these replace.
    pub(crate) fn unreplaced(&self, recorded: &Config) -> Config {
        let mut config = recorded.clone();
        let is_replaced = |guest: &GuestPath| {
            self.mounts.iter().any(|new| new.guest == *guest)
                || self.volumes.iter().any(|new| new.guest == *guest)
        };
        config.mounts.retain(|old| !is_replaced(&old.guest));
        // The checkpoint holds the files of a writable volume, and a restore gets its own copy.
        config.volumes.retain(|old| old.read_only && !is_replaced(&old.guest));
        config.ports.retain(|old| {
            self.ports.iter().all(|new| (new.guest, new.protocol) != (old.guest, old.protocol))
        });
        if self.policy.is_some() {
            config.policy = NetworkPolicy::Default;
        }
        if self.policy.is_some() || self.network.is_some() {
            config.network = None;
        }
        config
    }
}

/// Why a restore cannot be done as it was asked for.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum PlanError {
    /// The options conflict with the recorded ones.
    #[error(transparent)]
    Spec(#[from] SpecError),
    /// A resumed process keeps the environment that it had.
    #[error(
        "resumed processes cannot see a new value of {0}; leave it out, or restore a disk checkpoint"
    )]
    EnvChanged(String),
    /// A resumed guest keeps the mounts that it had.
    #[error(
        "a resumed guest cannot gain the mount at {0} or change its mode; restore a disk checkpoint"
    )]
    MountChanged(GuestPath),
}

impl Checkpoint {
    /// The spec of the sandbox that restoring this checkpoint makes.
    pub fn plan(&self, options: &RestoreOptions) -> Result<Config, PlanError> {
        if let Scope::Full(_) = self.artifact.scope {
            check_resumable(&self.config, options)?;
        }
        let mut config = options.unreplaced(&self.config);
        config.name.clone_from(&options.name);
        // The checkpoint holds these files, as the guest left them.
        config.copies.clear();
        config.env.merge(&options.env);
        config.mounts.extend_from_slice(&options.mounts);
        config.volumes.extend_from_slice(&options.volumes);
        if let Some(checks) = &options.ready {
            if checks.contains(&Ready::HealthCheck) {
                let message = "a restore cannot read the image's health check; give its command";
                return Err(SpecError::Conflict(message.to_owned()).into());
            }
            config.ready.clone_from(checks);
        }
        config.ready_timeout = options.ready_timeout.or(config.ready_timeout);

        // The source, or another copy, may still hold the recorded host ports.
        config.ports.iter_mut().for_each(|port| *port = port.on_host_port(0));
        config.ports.extend_from_slice(&options.ports);

        config.policy = options.policy.clone().unwrap_or(config.policy);
        config.network = options.network.clone().or(config.network);
        // A copy that kept its source's aliases would take some of its traffic.
        let succeeds_source =
            options.name.as_ref() == Some(&self.source) && config.network == self.config.network;
        if !succeeds_source || !options.aliases.is_empty() {
            config.aliases.clone_from(&options.aliases);
        }
        Ok(Spec::from(config).build()?)
    }
}

fn check_resumable(recorded: &Config, options: &RestoreOptions) -> Result<(), PlanError> {
    if let Some((key, _)) =
        options.env.iter().find(|(key, value)| recorded.env.get(key) != Some(value))
    {
        return Err(PlanError::EnvChanged(key.to_owned()));
    }
    let is_recorded = |new: &Mount| {
        recorded.mounts.iter().any(|old| old.guest == new.guest && old.read_only == new.read_only)
    };
    match options.mounts.iter().find(|new| !is_recorded(new)) {
        Some(mount) => Err(PlanError::MountChanged(mount.guest.clone())),
        None => Ok(()),
    }
}

/// The latest of the checkpoints that were taken from `source`.
pub fn newest_from(
    checkpoints: impl IntoIterator<Item = Checkpoint>,
    source: &SandboxName,
) -> Option<Checkpoint> {
    checkpoints
        .into_iter()
        .filter(|checkpoint| checkpoint.source == *source)
        .max_by_key(|checkpoint| checkpoint.created)
}
