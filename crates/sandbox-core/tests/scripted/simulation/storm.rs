//! The faults that strike msb's calls, and the look at the home that comes before each call.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};

use fastrand::Rng;
use tokio::sync::oneshot;

use super::checks;
use crate::fake::{BUSY, CACHE, Chaos, FULL_DISK, Fault, PORT_TAKEN, failing, printing};

#[derive(Clone)]
pub(super) struct Storm(Arc<Mutex<Weather>>);

pub(super) struct Weather {
    rng: Rng,
    home: PathBuf,
    /// How many calls pass before the one that stalls, and whom to tell of it.
    stall: Option<(usize, oneshot::Sender<()>)>,
    /// The calls of this step that were struck.
    pub(super) struck: Vec<String>,
    /// Whether msb has ever failed to remove a machine, which is then left for a prune.
    pub(super) spoilt_a_removal: bool,
    /// The checkpoints whose save was confirmed, and whose removal was not asked for since.
    pub(super) promised: BTreeSet<String>,
    /// What was found wrong in mid-step, where a panic would be taken for an error.
    pub(super) broken: Vec<String>,
}

impl Storm {
    pub(super) fn new(rng: Rng, home: &Path) -> Self {
        Self(Arc::new(Mutex::new(Weather {
            rng,
            home: home.to_owned(),
            stall: None,
            struck: Vec::new(),
            spoilt_a_removal: false,
            promised: BTreeSet::new(),
            broken: Vec::new(),
        })))
    }

    pub(super) fn weather(&self) -> MutexGuard<'_, Weather> {
        self.0.lock().unwrap()
    }

    /// The result is ready once the call of that number has stalled.
    pub(super) fn begin_step(&self, stall_at: Option<usize>) -> oneshot::Receiver<()> {
        let (mut weather, (sender, receiver)) = (self.weather(), oneshot::channel());
        weather.struck.clear();
        weather.stall = stall_at.map(|calls| (calls, sender));
        receiver
    }

    pub(super) fn chaos(&self) -> Chaos {
        let storm = self.clone();
        Box::new(move |call| {
            let weather = &mut *storm.weather();
            // A SIGKILL here would leave the home as it is now.
            weather.broken.extend(checks::lost_checkpoint(&weather.home, &weather.promised));
            weather.broken.extend(checks::unrecorded(&weather.home, call));

            let fault = weather.stall().or_else(|| weather.draw(call))?;
            weather.spoilt_a_removal |= call.starts_with("msb rm");
            weather.struck.push(call.to_owned());
            Some(fault)
        })
    }
}

impl Weather {
    fn stall(&mut self) -> Option<Fault> {
        match self.stall.take()? {
            (0, caller) => caller.send(()).ok().map(|()| Fault::Hang),
            (calls, caller) => {
                self.stall = Some((calls - 1, caller));
                None
            }
        }
    }

    fn draw(&mut self, call: &str) -> Option<Fault> {
        let is = |verbs: &[&str]| verbs.iter().any(|verb| call["msb ".len()..].starts_with(verb));
        // Junk that claims success can be told from the truth only where msb has something to say.
        let has_reply = is(&["exec", "status", "image", "snapshot create", "snapshot load"]);
        Some(match self.rng.u16(..400) {
            0..6 => Fault::Instead(failing(FULL_DISK)),
            6..12 => Fault::After(failing("\u{1b}[0m\0junk")),
            12..18 if has_reply => Fault::Instead(printing("}{")),
            18..24 => Fault::Hang,
            // Rare, because its retry comes after a real pause.
            24 => Fault::Instead(failing(BUSY)),
            25..50 if is(&["create"]) => Fault::After(failing(CACHE)),
            25..50 if is(&["logs"]) => Fault::Instead(printing(PORT_TAKEN)),
            _ => return None,
        })
    }
}
