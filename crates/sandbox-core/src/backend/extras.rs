//! The abilities whose traits are not public, so that they can still change.

use std::fmt;

use crate::archive::Porter;
use crate::egress::Prober;
use crate::network::Networks;
use crate::reaper::Reaper;

/// Egress checks, archives, networks, and clean-up after a killed owner.
///
/// Only the built-in backends have these. One that wraps such a backend passes its value on.
#[derive(Clone, Copy, Default)]
pub struct Extras<'a> {
    pub(crate) prober: Option<&'a dyn Prober>,
    pub(crate) porter: Option<&'a dyn Porter>,
    pub(crate) reaper: Option<&'a dyn Reaper>,
    pub(crate) networks: Option<&'a dyn Networks>,
}

#[cfg(any(feature = "docker", feature = "msb"))]
impl<'a> Extras<'a> {
    pub(crate) fn of(backend: &'a (impl Prober + Porter + Reaper + Networks)) -> Self {
        Self {
            prober: Some(backend),
            porter: Some(backend),
            reaper: Some(backend),
            networks: Some(backend),
        }
    }
}

impl fmt::Debug for Extras<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Extras").finish_non_exhaustive()
    }
}
