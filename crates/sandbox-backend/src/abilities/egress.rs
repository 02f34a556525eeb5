//! A backend's part in a check: putting probes where they see what the sandbox would.

use std::fmt;
use std::time::Duration;

use egress_probe::{Platform, Settings};
use futures_util::future::BoxFuture;
use sandbox_spec::{Config, NetworkName};

use crate::{Error, ErrorKind, Instance, Result, async_trait};

/// Longer than any check. A probe whose owner was killed stops by itself after this.
pub const PROBE_LIFETIME: Duration = Duration::from_secs(900);

/// What a check is about.
#[derive(Debug, Clone, Copy)]
pub enum Subject<'a> {
    /// A sandbox that the backend has made, whether or not its workload runs.
    Sandbox(&'a Instance),
    /// One that it would make from this.
    Spec(&'a Config),
}

impl<'a> Subject<'a> {
    /// Its spec.
    pub fn config(self) -> &'a Config {
        match self {
            Self::Sandbox(sandbox) => &sandbox.record.config,
            Self::Spec(config) => config,
        }
    }
}

/// Makes a probe that has been recorded, and leaves it ready for commands.
pub type MakeProbe = Box<dyn FnOnce(Instance) -> BoxFuture<'static, Result<()>> + Send>;

/// Where a check's probes go.
#[non_exhaustive]
pub struct Placement {
    /// What kind of network the guest has.
    pub platform: Platform,
    /// Makes the probe that sees what the sandbox would.
    pub guest: MakeProbe,
    /// Makes one on the sandbox's host. `None` if that is this machine, which can listen and dial by itself.
    pub host: Option<MakeProbe>,
}

impl Placement {
    /// A placement from its parts.
    pub fn new(platform: Platform, guest: MakeProbe, host: Option<MakeProbe>) -> Self {
        Self { platform, guest, host }
    }
}

impl fmt::Debug for Placement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Placement").field("platform", &self.platform).finish_non_exhaustive()
    }
}

/// A backend's means of checking egress.
#[async_trait]
pub trait EgressProbes: Send + Sync {
    /// Decides where the probes go. It makes nothing.
    async fn placement(&self, subject: Subject<'_>, settings: &Settings) -> Result<Placement>;

    /// The host's interface that carries a network's traffic.
    async fn bridge(&self, network: &NetworkName) -> Result<String> {
        let refusal =
            format!("this backend has no network {network} to close; use the backend docker");
        Err(Error::new(ErrorKind::Unsupported, refusal))
    }
}
