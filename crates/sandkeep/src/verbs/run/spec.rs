//! The flags that say what a new sandbox is.

use std::num::NonZeroU32;
use std::time::Duration;

use clap::{ArgMatches, Args};
use sandbox_core::spec::{
    Alias, Argv, Capability, Config, CopyIn, Cpus, GuestPath, ImageRef, Mount, NetworkName, Port,
    Root, SandboxName, Size, Tmpfs, User, parse_duration,
};
use sandbox_core::{PullPolicy, Result, Spec};

use super::boot::{BootFlags, ReadyFlags};
use crate::Ui;
use crate::verbs::egress::RequireFlags;
use crate::verbs::flags::{EnvFlags, PolicyFlags, split_pair};

#[derive(Debug, Args)]
pub(super) struct SpecFlags {
    /// The image
    image: ImageRef,
    /// Replaces the image's command
    #[arg(trailing_var_arg = true)]
    command: Vec<String>,
    /// Its name [default: a made-up one]
    #[arg(long)]
    name: Option<SandboxName>,
    /// Replace the image's entrypoint; '' clears it
    #[arg(long, value_name = "PROGRAM")]
    entrypoint: Option<String>,
    /// The working folder
    #[arg(short, long, value_name = "DIR")]
    workdir: Option<GuestPath>,
    /// Who runs it
    #[arg(short, long)]
    user: Option<User>,
    /// Add a label
    #[arg(short, long, value_name = "KEY=VALUE")]
    label: Vec<String>,
    /// When to pull the image: if-missing, always or never
    #[arg(long, value_name = "POLICY", default_value = "if-missing")]
    pull: PullPolicy,
    #[command(flatten)]
    env: EnvFlags,
    #[command(flatten)]
    limits: LimitFlags,
    #[command(flatten)]
    files: FileFlags,
    #[command(flatten)]
    network: NetworkFlags,
    #[command(flatten)]
    boot: BootFlags,
    #[command(flatten)]
    ready: ReadyFlags,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Limits")]
struct LimitFlags {
    /// Memory, such as 512M
    #[arg(short, long, value_name = "SIZE")]
    memory: Option<Size>,
    /// CPUs; msb needs a whole number
    #[arg(long, value_name = "N")]
    cpus: Option<Cpus>,
    /// The size of /dev/shm
    #[arg(long, value_name = "SIZE")]
    shm_size: Option<Size>,
    /// The most processes and threads (docker)
    #[arg(long, value_name = "N")]
    pids_limit: Option<NonZeroU32>,
    /// Drop a capability, or ALL (docker)
    #[arg(long, value_name = "NAME")]
    cap_drop: Vec<Capability>,
    /// Stop it this long after each boot (msb)
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    max_lifetime: Option<Duration>,
    /// The size of the root disk (msb)
    #[arg(long, value_name = "SIZE")]
    root_disk: Option<Size>,
    /// Keep the root file system in this much memory (msb)
    #[arg(long, value_name = "SIZE", conflicts_with = "root_disk")]
    tmpfs_root: Option<Size>,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Files")]
struct FileFlags {
    /// Mount a host file or folder
    #[arg(short, long, value_name = "HOST:GUEST[:ro]")]
    volume: Vec<Mount>,
    /// Mount a folder in memory
    #[arg(long, value_name = "GUEST[:SIZE]")]
    tmpfs: Vec<Tmpfs>,
    /// Copy a host file or folder in before the workload starts
    #[arg(long, value_name = "HOST:GUEST")]
    copy: Vec<CopyIn>,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Network")]
struct NetworkFlags {
    /// Publish a port, on 127.0.0.1 and a free host port unless others are named
    #[arg(short, long, value_name = "[[IP:]HOST:]GUEST[/udp]")]
    publish: Vec<Port>,
    #[command(flatten)]
    policy: PolicyFlags,
    /// Join an existing network (docker)
    #[arg(long, value_name = "NAME")]
    network: Option<NetworkName>,
    /// Give it a host name on that network
    #[arg(long, value_name = "NAME", requires = "network")]
    network_alias: Vec<Alias>,
    /// Forward the host's SSH agent; the image needs socat (msb)
    #[arg(long)]
    ssh_agent: bool,
    /// Let it send the variable ENV to HOST without ever seeing the value (msb)
    // As text, because clap's error would repeat a value that was given by mistake.
    #[arg(long, value_name = "ENV@HOST")]
    secret: Vec<String>,
    #[command(flatten)]
    require: RequireFlags,
}

impl SpecFlags {
    pub(super) fn resolve(self, matches: &ArgMatches, ui: &Ui) -> Result<Spec> {
        let Self { limits, files, network, boot, ready, .. } = self;
        let mut config = Config::new(self.image);
        (config.name, config.pull, config.workdir, config.user) =
            (self.name, self.pull, self.workdir, self.user);
        config.entrypoint = self
            .entrypoint
            .map(|program| Argv::new(Some(program).filter(|program| !program.is_empty())))
            .transpose()?;
        config.command =
            Some(self.command).filter(|words| !words.is_empty()).map(Argv::new).transpose()?;
        config.env = self.env.resolve(ui)?;
        for (key, value) in self.label.iter().map(|label| split_pair(label)) {
            config.labels.set(key, value.unwrap_or_default())?;
        }

        (config.limits.memory, config.limits.cpus, config.limits.shm) =
            (limits.memory, limits.cpus, limits.shm_size);
        (config.limits.processes, config.limits.lifetime) =
            (limits.pids_limit, limits.max_lifetime);
        config.dropped_capabilities = limits.cap_drop;
        config.root = limits
            .root_disk
            .map(Root::Disk)
            .or(limits.tmpfs_root.map(Root::Tmpfs))
            .unwrap_or_default();

        (config.mounts, config.tmpfs, config.copies) = (files.volume, files.tmpfs, files.copy);
        (config.ports, config.network, config.ssh_agent) =
            (network.publish, network.network, network.ssh_agent);
        config.aliases = network.network_alias;
        config.policy = network.policy.resolve()?.unwrap_or_default();
        config.require_filtered = network.require.resolve()?;

        config.on_boot = boot.commands(matches);
        (config.ready, config.ready_timeout) = (ready.checks(), ready.ready_timeout);
        Ok(network.secret.iter().fold(config.into(), Spec::secret))
    }
}
