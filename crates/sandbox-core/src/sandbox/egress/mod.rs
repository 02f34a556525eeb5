//! Checking what a sandbox can reach.

mod local;
mod runner;

use egress_probe::{Report, Verdict};
use sandbox_backend::abilities::{EgressProbes, Subject};
use sandbox_backend::{Backend, lacks};

use super::SandboxHandle;
use crate::egress::Check;
use crate::{Error, Result};

impl SandboxHandle {
    /// Sees what it can reach, without using any program of its own.
    ///
    /// A probe that cannot start or finish is no error: it makes the verdict `inconclusive`.
    pub async fn check_egress(&self, check: &Check) -> Result<Report> {
        self.factory.probe_egress(&self.backend, Subject::Sandbox(&self.instance()), check).await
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

pub(crate) fn probes_of(backend: &dyn Backend) -> Result<&dyn EgressProbes> {
    backend.extras().egress.ok_or_else(|| lacks(backend, "check egress"))
}
