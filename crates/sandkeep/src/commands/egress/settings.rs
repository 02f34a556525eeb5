//! A probe's settings, from flags and the environment.

use std::num::NonZeroU16;
use std::time::Duration;

use clap::Args;
use sandbox_core::egress::{Settings, Target, Timeout};
use sandbox_core::spec::{Domain, EgressRequirement, ImageRef, parse_duration};
use sandbox_core::{Result, env};

/// The flags of `run` that make it require a `filtered` verdict.
#[derive(Debug, Args)]
pub(crate) struct RequireFlags {
    /// Start the workload only once an egress check has said `filtered`
    #[arg(long)]
    require_filtered: bool,
    /// For that check, an address that it must not reach [default: SANDBOX_EGRESS_PROBE_TARGETS]
    #[arg(long, value_name = "IP:PORT", value_delimiter = ',', requires = "require_filtered")]
    probe_target: Vec<Target>,
    /// For that check, also dial Cloudflare's and Google's resolvers on port 443
    #[arg(long, requires = "require_filtered")]
    probe_public: bool,
    /// For that check, a host port that is open on purpose [default: SANDBOX_ALLOWED_HOST_PORTS]
    #[arg(long, value_name = "PORT", value_delimiter = ',', requires = "require_filtered")]
    allowed_host_port: Vec<NonZeroU16>,
    /// For that check, a name that only an outside resolver can answer
    #[arg(long, value_name = "NAME", requires = "require_filtered")]
    probe_dns_name: Option<Domain>,
    /// For that check, the time for each connection [default: SANDBOX_EGRESS_PROBE_TIMEOUT_MS, else 3s]
    #[arg(long, value_name = "TIME", value_parser = parse_timeout, requires = "require_filtered")]
    probe_timeout: Option<Timeout>,
    /// For that check, the time for its listener's start [default: SANDBOX_EGRESS_LISTENER_READY_MS, else 10s]
    #[arg(long, value_name = "TIME", value_parser = parse_duration, requires = "require_filtered")]
    probe_listener_timeout: Option<Duration>,
    /// For that check, the probe's image [default: SANDKEEP_PROBE_IMAGE, else busybox]
    #[arg(long, value_name = "IMAGE", requires = "require_filtered")]
    probe_image: Option<ImageRef>,
}

impl RequireFlags {
    pub(crate) fn resolve(&self) -> Result<Option<EgressRequirement>> {
        if !self.require_filtered {
            return Ok(None);
        }
        let mut probe = settings(&self.probe_target, self.probe_public, &self.allowed_host_port)?;
        probe.dns_name.clone_from(&self.probe_dns_name);
        probe.timeout = self.probe_timeout.unwrap_or(probe.timeout);
        probe.listener_timeout = self.probe_listener_timeout.unwrap_or(probe.listener_timeout);
        let image = self.probe_image.clone().map_or_else(env::probe_image, |it| Ok(Some(it)))?;
        Ok(Some(probe.into_requirement(image)))
    }
}

/// The environment's settings, with each list that was given by flag in place of its own.
pub(super) fn settings(
    targets: &[Target],
    public: bool,
    host_ports: &[NonZeroU16],
) -> Result<Settings> {
    let mut settings = env::probe_settings()?;
    if !targets.is_empty() {
        settings.targets = targets.to_vec();
    }
    if public {
        settings.targets.extend(Target::PUBLIC);
    }
    if !host_ports.is_empty() {
        settings.allowed_host_ports = host_ports.iter().map(|port| port.get()).collect();
    }
    Ok(settings)
}

pub(super) fn parse_timeout(text: &str) -> Result<Timeout> {
    Ok(parse_duration(text)?.try_into()?)
}
