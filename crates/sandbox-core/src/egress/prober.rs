//! A backend's part in a check: putting probes where they see what the sandbox would.

use egress_probe::{Platform, Settings};
use futures_util::future::BoxFuture;
use sandbox_spec::{Config, NetworkName};

use crate::backend::{Instance, async_trait};
use crate::{Error, ErrorKind, Result};

/// What a check is about.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Subject<'a> {
    /// A sandbox that the backend has made, whether or not its workload runs.
    Sandbox(&'a Instance),
    /// One that it would make from this.
    Spec(&'a Config),
}

impl<'a> Subject<'a> {
    pub(super) fn config(self) -> &'a Config {
        match self {
            Self::Sandbox(sandbox) => &sandbox.record.config,
            Self::Spec(config) => config,
        }
    }
}

/// Makes a probe that has been recorded, and leaves it ready for commands.
pub(super) type Place = Box<dyn FnOnce(Instance) -> BoxFuture<'static, Result<()>> + Send>;

/// Where a check's probes go.
pub(crate) struct Vantage {
    pub(super) platform: Platform,
    pub(super) guest: Place,
    /// `None` if the sandbox's host is this machine, which can then listen and dial by itself.
    pub(super) host: Option<Place>,
}

/// A backend's means of checking egress.
#[async_trait]
pub(crate) trait Prober: Send + Sync {
    /// Decides where the probes go. It makes nothing.
    async fn vantage(&self, subject: Subject<'_>, settings: &Settings) -> Result<Vantage>;

    /// The host's interface that carries a network's traffic.
    async fn bridge(&self, network: &NetworkName) -> Result<String> {
        let refusal =
            format!("this backend has no network {network} to close; use the backend docker");
        Err(Error::new(ErrorKind::Unsupported, refusal))
    }
}
