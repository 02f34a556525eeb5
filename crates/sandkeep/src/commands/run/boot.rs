//! The flags for what follows each boot: commands, then checks of readiness.

use std::time::Duration;

use clap::{ArgMatches, Args};
use sandbox_core::spec::{User, parse_duration};
use sandbox_core::{OnBoot, Ready};

#[derive(Debug, Args)]
#[command(next_help_heading = "Boot")]
pub(super) struct BootFlags {
    /// Run this once the workload has started, now and after each cold boot
    #[arg(long, value_name = "SHELL-COMMAND")]
    on_boot: Vec<String>,
    /// Like --on-boot, without waiting for it to end
    #[arg(long, value_name = "SHELL-COMMAND")]
    on_boot_background: Vec<String>,
    /// Who runs the on-boot commands [default: the sandbox's user]
    #[arg(long, value_name = "USER")]
    on_boot_user: Option<User>,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Readiness (every check must pass)")]
pub(crate) struct ReadyFlags {
    /// Wait until this command succeeds in the sandbox
    #[arg(long, value_name = "SHELL-COMMAND", alias = "ready-cmd")]
    ready: Vec<String>,
    /// Wait until the sandbox listens on this TCP port
    #[arg(long, value_name = "GUEST")]
    ready_port: Vec<u16>,
    /// Wait until a GET on this published port gets a 2xx status
    #[arg(long, value_name = "GUEST[/PATH]", value_parser = parse_http)]
    ready_http: Vec<(u16, String)>,
    /// The status to wait for instead
    #[arg(long, value_name = "CODE", requires = "ready_http")]
    ready_http_status: Option<u16>,
    /// Wait until a line of the log matches
    #[arg(long, value_name = "REGEX")]
    ready_log: Vec<String>,
    /// How many lines must match [default: 1]
    #[arg(long, value_name = "N", requires = "ready_log")]
    ready_log_times: Option<u32>,
    /// Wait until the image's HEALTHCHECK succeeds (docker)
    #[arg(long)]
    ready_health_check: bool,
    /// How long it may take to be ready [default: 60s]
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    pub(crate) ready_timeout: Option<Duration>,
}

impl BootFlags {
    /// Both kinds, in the order in which they were typed.
    pub(super) fn commands(&self, matches: &ArgMatches) -> Vec<OnBoot> {
        let positions = |flag| {
            matches.subcommand().and_then(|(_, run)| run.indices_of(flag)).into_iter().flatten()
        };
        let foreground = positions("on_boot").zip(self.on_boot.iter().map(OnBoot::shell));
        let background =
            self.on_boot_background.iter().map(|script| OnBoot::shell(script).in_background());
        let mut commands: Vec<_> =
            foreground.chain(positions("on_boot_background").zip(background)).collect();
        commands.sort_by_key(|(position, _)| *position);
        for (_, command) in &mut commands {
            command.user.clone_from(&self.on_boot_user);
        }
        commands.into_iter().map(|(_, command)| command).collect()
    }
}

impl ReadyFlags {
    pub(crate) fn checks(&self) -> Vec<Ready> {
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

#[cfg(test)]
mod tests {
    use clap::{Command, FromArgMatches};

    use super::*;

    #[test]
    fn each_readiness_flag_makes_its_check() {
        let line = "run --ready true --ready-port 81 --ready-http 80/a/b --ready-http 80 \
            --ready-http-status 401 --ready-log up --ready-log-times 2 --ready-health-check";
        let matches =
            ReadyFlags::augment_args(Command::new("run")).get_matches_from(line.split(' '));
        let expected = [
            Ready::shell("true"),
            Ready::port(81),
            Ready::http_status(80, "/a/b", 401),
            Ready::http_status(80, "/", 401),
            Ready::log_times("up", 2),
            Ready::health_check(),
        ];
        assert_eq!(ReadyFlags::from_arg_matches(&matches).unwrap().checks(), expected);
    }
}
