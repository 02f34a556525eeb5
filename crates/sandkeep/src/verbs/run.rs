//! `sandkeep run`.

use std::num::NonZeroU32;
use std::time::Duration;

use clap::{ArgMatches, Args};
use sandbox_core::spec::{
    Alias, Argv, Capability, Config, CopyIn, Cpus, GuestPath, ImageRef, Mount, NetworkName, Port,
    Root, SandboxName, Size, Tmpfs, User, parse_duration,
};
use sandbox_core::{Client, Error, ErrorKind, OnBoot, PullPolicy, Ready, Result, Sandbox, Spec};

use super::egress::RequireFlags;
use super::exec::{TIMED_OUT, guest_code};
use super::flags::{EnvFlags, PolicyFlags, split_pair};
use crate::streams::{BROKEN_PIPE, forward};
use crate::{Ui, report};

/// Start a sandbox; without -d, show its output, remove it, and exit as it did
#[derive(Debug, Args)]
#[command(after_help = "\
Examples:
  sandkeep run --net none alpine -- echo hello
  sandkeep run -d --name db -e POSTGRES_PASSWORD=x -p 5432 --ready 'pg_isready -h 127.0.0.1' postgres:17")]
pub(crate) struct Run {
    /// The image
    image: ImageRef,
    /// Replaces the image's command
    #[arg(trailing_var_arg = true)]
    command: Vec<String>,
    /// Print its name once it is ready, and leave it running
    #[arg(short, long)]
    detach: bool,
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
    /// Remove it and exit with 124 after this long
    #[arg(long, value_name = "TIME", value_parser = parse_duration, conflicts_with = "detach")]
    timeout: Option<Duration>,
    /// Accepted for habit's sake: without -d it is always removed
    #[arg(long, conflicts_with = "detach", hide = true)]
    rm: bool,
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

#[derive(Debug, Args)]
#[command(next_help_heading = "Boot")]
struct BootFlags {
    /// Run this once the workload has started, now and after each cold boot
    #[arg(long, value_name = "SHELL-COMMAND")]
    on_boot: Vec<String>,
    /// The same, without waiting for it to end
    #[arg(long, value_name = "SHELL-COMMAND")]
    on_boot_background: Vec<String>,
    /// Who runs the on-boot commands [default: the sandbox's user]
    #[arg(long, value_name = "USER")]
    on_boot_user: Option<User>,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Readiness (every check must pass)")]
struct ReadyFlags {
    /// It is ready once this succeeds in it
    #[arg(long, value_name = "SHELL-COMMAND", alias = "ready-cmd")]
    ready: Vec<String>,
    /// It is ready once it listens on this TCP port
    #[arg(long, value_name = "GUEST")]
    ready_port: Vec<u16>,
    /// It is ready once a GET on this published port gets a 2xx status
    #[arg(long, value_name = "GUEST[/PATH]", value_parser = parse_http)]
    ready_http: Vec<(u16, String)>,
    /// The status to wait for instead
    #[arg(long, value_name = "CODE", requires = "ready_http")]
    ready_http_status: Option<u16>,
    /// It is ready once a line of its log matches
    #[arg(long, value_name = "REGEX")]
    ready_log: Vec<String>,
    /// How many lines must match [default: 1]
    #[arg(long, value_name = "N", requires = "ready_log")]
    ready_log_times: Option<u32>,
    /// It is ready once the image's HEALTHCHECK succeeds (docker)
    #[arg(long)]
    ready_health_check: bool,
    /// How long it may take to be ready [default: 60s]
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    ready_timeout: Option<Duration>,
}

impl Run {
    pub(crate) async fn run(self, keep: &Client, ui: &Ui, matches: &ArgMatches) -> Result<u8> {
        let (detach, timeout) = (self.detach, self.timeout);
        if !detach {
            ui.refuse_json("`run` without -d")?;
        }
        let mut sandbox = keep.start(self.into_spec(matches)?).await?;
        if detach {
            sandbox.detach().await?;
            let info = sandbox.inspect().await?;
            ui.note(super::inspect::headline("started", &info));
            return ui.report(&report::summary(&info), sandbox.name()).map(|()| 0);
        }
        ui.clear();
        let ended = tokio::time::timeout(timeout.unwrap_or(Duration::MAX), follow(&sandbox)).await;
        sandbox.remove().await?;
        ended.unwrap_or_else(|_| {
            ui.note("error: the workload timed out and was removed");
            Ok(TIMED_OUT)
        })
    }

    fn into_spec(self, matches: &ArgMatches) -> Result<Spec> {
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
        config.env = self.env.resolve()?;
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

impl BootFlags {
    /// Both kinds, in the order in which they were typed.
    fn commands(&self, matches: &ArgMatches) -> Vec<OnBoot> {
        let positions = |flag| {
            matches.subcommand().and_then(|(_, run)| run.indices_of(flag)).into_iter().flatten()
        };
        let foreground = positions("on_boot").zip(self.on_boot.iter().map(OnBoot::shell));
        let background =
            self.on_boot_background.iter().map(|script| OnBoot::shell(script).in_background());
        let mut commands: Vec<_> =
            foreground.chain(positions("on_boot_background").zip(background)).collect();
        commands.sort_by_key(|(position, _)| *position);
        commands
            .into_iter()
            .map(|(_, command)| self.on_boot_user.iter().cloned().fold(command, OnBoot::as_user))
            .collect()
    }
}

impl ReadyFlags {
    fn checks(&self) -> Vec<Ready> {
        let http = |(port, path): &(u16, String)| match self.ready_http_status {
            Some(status) => Ready::http_status(*port, path, status),
            None => Ready::http(*port, path),
        };
        let log = |pattern| Ready::log_times(pattern, self.ready_log_times.unwrap_or(1));
        (self.ready.iter().map(Ready::shell))
            .chain(self.ready_port.iter().copied().map(Ready::port))
            .chain(self.ready_http.iter().map(http))
            .chain(self.ready_log.iter().map(log))
            .chain(self.ready_health_check.then(Ready::health_check))
            .collect()
    }
}

fn parse_http(text: &str) -> Result<(u16, String), &'static str> {
    let (port, path) = text.split_once('/').unwrap_or((text, ""));
    let port = port.parse().map_err(|_| "use a guest port and a path, such as 80/health")?;
    Ok((port, format!("/{path}")))
}

async fn follow(sandbox: &Sandbox) -> Result<u8> {
    let mut logs = sandbox.follow_logs().await?;
    if !forward(async || logs.next().await).await? {
        return Ok(BROKEN_PIPE);
    }
    let unseen = || {
        Error::new(
            ErrorKind::NotRunning,
            "the sandbox stopped before its workload had an exit code",
        )
    };
    sandbox.wait().await?.map(guest_code).ok_or_else(unseen)
}

#[cfg(test)]
mod tests {
    use clap::{Command, FromArgMatches};

    use super::*;

    #[test]
    fn each_readiness_flag_reaches_the_spec() {
        let line = "run -p 80 --ready true --ready-port 81 --ready-http 80/a/b --ready-http 80 \
            --ready-http-status 401 --ready-log up --ready-log-times 2 --ready-health-check image";
        let matches = Run::augment_args(Command::new("run")).get_matches_from(line.split(' '));
        let spec = Run::from_arg_matches(&matches).unwrap().into_spec(&matches).unwrap();
        let expected = [
            Ready::shell("true"),
            Ready::port(81),
            Ready::http_status(80, "/a/b", 401),
            Ready::http_status(80, "/", 401),
            Ready::log_times("up", 2),
            Ready::health_check(),
        ];
        assert_eq!(spec.build().unwrap().ready, expected);
    }
}
