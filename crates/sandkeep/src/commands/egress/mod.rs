//! `sandkeep egress`.

mod gateway;
mod settings;

use std::num::NonZeroU16;
use std::time::Duration;

use clap::{Args, Subcommand};
use sandbox_core::egress::{self, Firewall, Target, Timeout, Verdict};
use sandbox_core::results::{EgressChecked, FirewallScript};
use sandbox_core::spec::{AllowRule, Domain, ImageRef, NetworkName, SandboxName, parse_duration};
use sandbox_core::{Client, Result, env};

pub(super) use self::settings::RequireFlags;
use self::settings::{parse_timeout, settings};
use super::flags::PolicyFlags;
use crate::{Ui, wording};

const OPEN: u8 = 3;
const INCONCLUSIVE: u8 = 4;

/// Prove, watch and change what a sandbox can reach
#[derive(Debug, Subcommand)]
#[command(after_help = "Example:\n  sandkeep egress check agent --public")]
pub(crate) enum Egress {
    Check(Box<Check>),
    Log(gateway::Log),
    Allow(gateway::Allow),
    Revoke(gateway::Revoke),
    Rules(Rules),
}

impl Egress {
    pub(crate) async fn run(self, client: &Client, ui: &Ui) -> Result<u8> {
        match self {
            Self::Check(command) => command.run(client, ui).await,
            Self::Log(command) => command.run(client, ui).await,
            Self::Allow(command) => command.run(client, ui).await,
            Self::Revoke(command) => command.run(client, ui).await,
            Self::Rules(command) => command.run(ui).await,
        }
    }
}

/// Test which connections get through; exit with 0 if filtered, 3 if open, and 4 if inconclusive
#[derive(Debug, Args)]
#[command(after_help = "\
With a sandbox or --network, --allow names a target that must be reachable. Otherwise it is also the policy to try.

Examples:
  sandkeep egress check agent --public
  sandkeep egress check --network agents --target 192.0.2.1:443 --dns-name example.com")]
pub(crate) struct Check {
    /// Check from this sandbox [default: from a throwaway one]
    #[arg(conflicts_with_all = ["network", "net"])]
    sandbox: Option<SandboxName>,
    /// An address that the host can reach and the sandbox must not [default: SANDBOX_EGRESS_PROBE_TARGETS]
    #[arg(long, value_name = "IP:PORT", value_delimiter = ',')]
    target: Vec<Target>,
    /// Also dial Cloudflare's and Google's resolvers on port 443
    #[arg(long)]
    public: bool,
    /// Look up this name, which only an outside resolver can answer
    #[arg(long, value_name = "NAME")]
    dns_name: Option<Domain>,
    /// A host port that is open on purpose [default: SANDBOX_ALLOWED_HOST_PORTS]
    #[arg(long, value_name = "PORT", value_delimiter = ',')]
    allowed_host_port: Vec<NonZeroU16>,
    /// The timeout of each connection, from 500ms to 15s [default: SANDBOX_EGRESS_PROBE_TIMEOUT_MS, else 3s]
    #[arg(long, value_name = "TIME", value_parser = parse_timeout)]
    timeout: Option<Timeout>,
    /// The timeout for starting the listener on the host [default: SANDBOX_EGRESS_LISTENER_READY_MS, else 10s]
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    listener_timeout: Option<Duration>,
    /// The probe's image: any with busybox
    #[arg(long, env = env::PROBE_IMAGE, hide_env_values = true, default_value = egress::Check::DEFAULT_IMAGE)]
    image: ImageRef,
    /// Check from this network (docker)
    #[arg(long, value_name = "NAME", conflicts_with = "net", help_heading = "Network")]
    network: Option<NetworkName>,
    #[command(flatten)]
    policy: PolicyFlags,
}

impl Check {
    async fn run(self, client: &Client, ui: &Ui) -> Result<u8> {
        let policy = self.policy.resolve()?.unwrap_or_default();
        let mut check = egress::Check::default();
        check.image = self.image;
        check.settings = settings(&self.target, self.public, &self.allowed_host_port)?;
        let settings = &mut check.settings;
        (settings.allowed, settings.dns_name) = (policy.rules().to_vec(), self.dns_name);
        settings.timeout = self.timeout.unwrap_or(settings.timeout);
        settings.listener_timeout = self.listener_timeout.unwrap_or(settings.listener_timeout);

        let (report, backend) = match (&self.sandbox, &self.network) {
            (Some(name), _) => {
                let sandbox = client.get(name).await?;
                (sandbox.check_egress(&check).await?, sandbox.backend_name())
            }
            (_, Some(name)) => {
                (client.check_network_egress(name, &check).await?, client.backend_name().await?)
            }
            _ => (client.check_policy_egress(&policy, &check).await?, client.backend_name().await?),
        };
        let checked = EgressChecked { backend, report: wording::report_with_flags(report) };
        ui.report(&checked, &checked.report)?;
        Ok(match checked.report.verdict {
            Verdict::Filtered => 0,
            Verdict::Open => OPEN,
            _ => INCONCLUSIVE,
        })
    }
}

/// Print, and never apply, the firewall rules that close a Docker network
#[derive(Debug, Args)]
#[command(after_help = "\
Example:
  sandkeep egress rules --network agents --allow 10.1.2.3:443 > close.sh && sudo sh close.sh")]
pub(crate) struct Rules {
    /// The network; Docker is asked for its interface
    #[arg(long, value_name = "NAME", conflicts_with = "bridge")]
    network: Option<NetworkName>,
    /// The network's interface on the engine's host
    #[arg(long, value_name = "INTERFACE", default_value = "docker0")]
    bridge: String,
    /// Leave an address, CIDR or `host` open, on a port
    #[arg(long, value_name = "TARGET:PORT")]
    allow: Vec<AllowRule>,
    /// The same as --allow host:PORT [default: SANDBOX_ALLOWED_HOST_PORTS]
    #[arg(long, value_name = "PORT", value_delimiter = ',')]
    allowed_host_port: Vec<NonZeroU16>,
    /// Print the commands that remove the same rules
    #[arg(long)]
    undo: bool,
}

impl Rules {
    async fn run(mut self, ui: &Ui) -> Result<u8> {
        for port in settings(&[], false, &self.allowed_host_port)?.allowed_host_ports {
            self.allow.push(format!("host:{port}").parse()?);
        }
        let firewall = match &self.network {
            // The network is Docker's, whichever backend new sandboxes start on.
            Some(name) => {
                Client::builder().backend("docker").build()?.firewall(name, &self.allow).await?
            }
            None => Firewall::new(&self.bridge, &self.allow)?,
        };
        let script = if self.undo { firewall.undo_script() } else { firewall.script() };
        let rules = FirewallScript { backend: "docker", script };
        ui.report(&rules, rules.script.trim_end()).map(|()| 0)
    }
}
