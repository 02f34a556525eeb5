//! What the user has asked for, and has been told so far.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::Duration;

use fastrand::Rng;
use sandbox_core::{Client, OnBoot, Ready, Sandbox, Spec, Timeouts};
use tempfile::TempDir;

use super::storm::Storm;
use crate::fake::{Fake, Health, Machine, spec};

/// A machine that is not ours, under a name that one of our sandboxes may have.
pub(super) const STRANGER: &str = "namesake";

/// How a sandbox's name starts if it has a policy that no restore could express.
pub(super) const UNSAVABLE: &str = "by-domain";

/// What a disk may hold. A write or a save that was not seen to end may have ended.
pub(super) type Texts = BTreeSet<String>;

pub(super) struct Held {
    pub(super) sandbox: Sandbox,
    pub(super) texts: Texts,
}

pub(super) struct Model {
    pub(super) sandboxes: Vec<Held>,
    pub(super) checkpoints: BTreeMap<String, Texts>,
    pub(super) keep: Client,
    pub(super) fake: Fake,
    pub(super) storm: Storm,
    /// For archives.
    pub(super) outside: TempDir,
    _home: TempDir,
}

/// The spec of every sandbox.
pub(super) fn restricted() -> Spec {
    let spec = spec().allow("203.0.113.2:443").port(80).cpus(2).memory("256M");
    let spec = spec.user("agent").env("TEAM", "search").workdir("/work");
    spec.on_boot(OnBoot::shell("on-boot")).ready(Ready::exec(["probe"])).ready(Ready::log("^up$"))
}

impl Model {
    pub(super) fn new(rng: Rng) -> Self {
        let (fake, mut timeouts) = (Fake::default(), Timeouts::default());
        // The scripted msb answers at once or never, so no honest call can meet this deadline.
        let patience = Duration::from_millis(10);
        (timeouts.call, timeouts.boot, timeouts.transfer) = (patience, patience, patience);
        (timeouts.stop, timeouts.ready) = (2 * patience, 3 * patience);
        let (keep, home) = fake.client(timeouts);
        let storm = Storm::new(rng, home.path());
        fake.world().chaos = Some(storm.chaos());
        fake.world().machines.insert(STRANGER.to_owned(), Machine::default());
        let (sandboxes, checkpoints, outside) = (Vec::new(), BTreeMap::new(), TempDir::new());
        Self { sandboxes, checkpoints, keep, fake, storm, outside: outside.unwrap(), _home: home }
    }

    /// Sets how the guests will behave, and returns the records that the home has now.
    pub(super) fn begin_step(&self, health: Health, forgets: (bool, bool)) -> BTreeSet<PathBuf> {
        let mut world = self.fake.world();
        (world.health, world.forgets) = (health, forgets);
        world.calls.clear();
        world.machines.values_mut().for_each(|machine| machine.failures = 0);
        self.records()
    }

    /// One path for each sandbox, artifact and checkpoint.
    pub(super) fn records(&self) -> BTreeSet<PathBuf> {
        let folders = ["sandboxes", "artifacts", "checkpoints/default"];
        folders.into_iter().flat_map(|folder| children(self.keep.home().join(folder))).collect()
    }

    pub(super) fn machine(&self, sandbox: &Sandbox) -> Machine {
        let world = self.fake.world();
        let mut own = world.machines.iter().filter(|(name, _)| is_of(name, sandbox));
        own.next().expect("promise 2: it has no machine").1.clone()
    }

    /// Notes that a save under `name` is about to begin.
    pub(super) fn may_save(&mut self, name: &str, texts: &Texts) {
        self.checkpoints.entry(name.to_owned()).or_default().extend(texts.clone());
    }

    pub(super) fn saved(&mut self, name: &str, texts: Texts) {
        self.checkpoints.insert(name.to_owned(), texts);
        self.storm.weather().promised.insert(name.to_owned());
    }
}

/// A machine's name is its sandbox's, and an id.
pub(super) fn is_of(machine: &str, sandbox: &Sandbox) -> bool {
    machine.rsplit_once('-').is_some_and(|(name, _)| name == sandbox.name().as_str())
}

pub(super) fn children(folder: PathBuf) -> impl Iterator<Item = PathBuf> {
    folder.read_dir().into_iter().flatten().flatten().map(|child| child.path())
}
