//! Checking what a sandbox, a network or a policy can reach.

mod local;
mod runner;

use egress_probe::{Firewall, Report, Verdict};
use sandbox_backend::abilities::{EgressProbes, Subject};
use sandbox_backend::{Backend, lacks};
use sandbox_spec::{AllowRule, Config, NetworkName, NetworkPolicy};

use crate::egress::Check;
use crate::{Client, Error, Result, Sandbox};

impl Sandbox {
    /// Sees what it can reach, without using any program of its own.
    ///
    /// A probe that cannot start or finish is no error: it makes the verdict `inconclusive`.
    pub async fn check_egress(&self, check: &Check) -> Result<Report> {
        runner::run(&self.client, &self.backend, Subject::Sandbox(&self.instance()), check).await
    }

    /// Runs before each cold start of the workload.
    pub(crate) async fn enforce_egress_requirement(&self) -> Result<()> {
        let Some(required) = &self.instance().record.config.require_filtered else { return Ok(()) };
        match self.check_egress(&Check::required_by(required)?).await? {
            report if report.verdict == Verdict::Filtered => Ok(()),
            report => Err(Error::not_filtered(self.name(), report)),
        }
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
        Ok(Firewall::new(&probes_of(&*backend)?.bridge(network).await?, allowed)?)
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

fn probes_of(backend: &dyn Backend) -> Result<&dyn EgressProbes> {
    backend.extras().egress.ok_or_else(|| lacks(backend, "check egress"))
}
