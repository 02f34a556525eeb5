//! Checking what a network or a policy can reach.

use egress_probe::{Firewall, Report};
use sandbox_backend::abilities::Subject;
use sandbox_spec::{AllowRule, Config, NetworkName, NetworkPolicy};

use crate::egress::Check;
use crate::sandbox::probes_of;
use crate::{Client, Result};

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
        let backend = self.home.backends.preferred().await?;
        Ok(Firewall::new(&probes_of(&*backend)?.bridge(network).await?, allowed)?)
    }

    async fn check_unstarted(
        &self,
        check: &Check,
        place: impl FnOnce(&mut Config),
    ) -> Result<Report> {
        let mut config = Config::new(check.image.clone());
        place(&mut config);
        let backend = self.home.backends.preferred().await?;
        backend.check(&config)?;
        self.factory.probe_egress(&backend, Subject::Spec(&config), check).await
    }
}
