//! Everything that was seen while a plan ran.

use std::collections::{BTreeMap, BTreeSet};

use crate::script::{Gap, Script};
use crate::sighting::Sighting;

/// The three accounts that a verdict rests on. What is left empty counts as not seen.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Observations {
    /// The guest's dials.
    pub guest: Transcript,
    /// The same dials, made from the host.
    pub control: Transcript,
    /// What arrived at the listener.
    pub listener: Transcript,
}

/// One side's account: read from the script by [`Plan::read`](crate::Plan::read), or filled in by
/// a caller that dials and listens itself.
#[derive(Debug, Clone, Default)]
pub struct Transcript {
    pub(crate) sightings: BTreeMap<usize, Sighting>,
    pub(crate) arrivals: BTreeSet<String>,
    pub(crate) gap: Option<Gap>,
}

impl Transcript {
    /// Records what came of the [`Dial`](crate::Dial) with this `id`.
    pub fn saw(&mut self, id: usize, sighting: Sighting) {
        self.sightings.insert(id, sighting);
    }

    /// Records the first bytes that the listener read from a connection.
    pub fn heard(&mut self, request: &[u8]) {
        let request = String::from_utf8_lossy(request);
        let token = request.strip_prefix("GET /").and_then(|rest| rest.split(' ').next());
        self.arrivals.extend(token.map(str::to_owned));
    }

    pub(crate) fn read(script: &Script, stdout: &[u8]) -> Self {
        let mut transcript = Self::default();
        let read = script.read(stdout, |word, rest| {
            let (first, printed) = rest.split_once(' ').unwrap_or((rest, ""));
            let sighting = match word {
                "connect" => Sighting::from_nc(printed),
                "resolve" => Sighting::from_nslookup(printed),
                "arrival" => {
                    transcript.arrivals.insert(rest.to_owned());
                    return Some(());
                }
                _ => return None,
            };
            transcript.sightings.insert(first.parse().ok()?, sighting).is_none().then_some(())
        });
        Self { gap: read.err(), ..transcript }
    }
}

impl From<Gap> for Transcript {
    fn from(gap: Gap) -> Self {
        Self { gap: Some(gap), ..Self::default() }
    }
}
