//! Proving what a sandbox can reach.
//!
//! ```no_run
//! use sandbox_core::egress::{Check, Verdict};
//!
//! # async fn example(sandbox: sandbox_core::Sandbox) -> Result<(), Box<dyn std::error::Error>> {
//! let mut check = Check::default();
//! check.settings.targets.push("192.0.2.1:443".parse()?);
//! let report = sandbox.check_egress(&check).await?;
//! assert_eq!(report.verdict, Verdict::Filtered, "{report}");
//! # Ok(())
//! # }
//! ```

#[cfg(feature = "docker")]
mod docker;
mod local;
#[cfg(feature = "msb")]
mod msb;
mod prober;
mod runner;

pub use egress_probe::{
    Firewall, FirewallError, Leg, LegKind, NotTested, Outcome, Reason, Report, Settings,
    SettingsError, Target, Timeout, Verdict,
};
pub(crate) use prober::Prober;
use prober::{Subject, Vantage};
use sandbox_spec::{AllowRule, Config, EgressRequirement, ImageRef, NetworkName, NetworkPolicy};

use crate::backend::{Backend, lacks};
use crate::{Client, Error, ErrorKind, Result, Sandbox};

/// What a check dials, and the image that it dials from.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Check {
    /// The targets and timeouts. The policy's own allowlist is added to them.
    pub settings: Settings,
    /// Any image with busybox. It is pulled if it is missing.
    pub image: ImageRef,
}

impl Check {
    /// The image that the probe runs in by default.
    pub const DEFAULT_IMAGE: &str = "busybox:1.37";
}

impl Default for Check {
    fn default() -> Self {
        let image = Self::DEFAULT_IMAGE.parse().expect("the default is a valid reference");
        Self { settings: Settings::default(), image }
    }
}

impl Sandbox {
    /// Sees what it can reach, without using any program of its own.
    ///
    /// A probe that cannot start or finish is no error: it makes the verdict `inconclusive`.
    pub async fn check_egress(&self, check: &Check) -> Result<Report> {
        runner::run(&self.client, &self.backend, Subject::Sandbox(&self.instance()), check).await
    }
}

impl Client {
    /// Sees what a sandbox on this network would reach.
    pub async fn check_network_egress(
        &self,
        network: &NetworkName,
        check: &Check,
    ) -> Result<Report> {
        self.check_unstarted(check, |config| config.network = Some(network.clone())).await
    }

    /// Sees what a sandbox with this policy would reach.
    pub async fn check_policy_egress(
        &self,
        policy: &NetworkPolicy,
        check: &Check,
    ) -> Result<Report> {
        self.check_unstarted(check, |config| config.policy = policy.clone()).await
    }

    /// The rules that would close a network but for the `allowed` targets. None is applied.
    pub async fn firewall(&self, network: &NetworkName, allowed: &[AllowRule]) -> Result<Firewall> {
        let backend = self.backend().await?;
        Ok(Firewall::new(&prober(&*backend)?.bridge(network).await?, allowed)?)
    }

    async fn check_unstarted(
        &self,
        check: &Check,
        place: impl FnOnce(&mut Config),
    ) -> Result<Report> {
        let mut config = Config::new(check.image.clone());
        place(&mut config);
        let backend = self.backend().await?;
        backend.check(&config)?;
        runner::run(self, &backend, Subject::Spec(&config), check).await
    }
}

/// Runs before each cold start of the workload.
pub(crate) async fn enforce_requirement(sandbox: &Sandbox) -> Result<()> {
    let Some(required) = &sandbox.instance().record.config.require_filtered else { return Ok(()) };
    let report = sandbox.check_egress(&check_for(required)?).await?;
    if report.verdict == Verdict::Filtered {
        return Ok(());
    }
    let refusal =
        format!("{} must be filtered before its workload starts, but is {report}", sandbox.name());
    Err(Error::new(ErrorKind::NotFiltered, refusal))
}

fn check_for(required: &EgressRequirement) -> Result<Check> {
    let mut check = Check::default();
    check.image = required.probe_image.clone().unwrap_or(check.image);
    check.settings.allowed_host_ports.clone_from(&required.allowed_host_ports);
    check.settings.dns_name.clone_from(&required.dns_name);
    check.settings.timeout =
        required.timeout.map(Timeout::try_from).transpose()?.unwrap_or_default();
    if let Some(time) = required.listener_timeout {
        check.settings.listener_timeout = time;
    }
    for &target in &required.targets {
        check.settings.targets.push(target.try_into()?);
    }
    Ok(check)
}

fn prober(backend: &dyn Backend) -> Result<&dyn Prober> {
    backend.extras().prober.ok_or_else(|| lacks(backend, "check egress"))
}

impl From<SettingsError> for Error {
    fn from(cause: SettingsError) -> Self {
        let is_limit = matches!(cause, SettingsError::TooMany { .. });
        let kind = if is_limit { ErrorKind::LimitExceeded } else { ErrorKind::Invalid };
        Self::new(kind, cause.to_string())
    }
}

impl From<FirewallError> for Error {
    fn from(cause: FirewallError) -> Self {
        Self::new(ErrorKind::Invalid, cause.to_string())
    }
}
