//! Random operations while msb fails, hangs or prints junk, and while callers give up half-way.
//!
//! A seed fixes the operations and the faults; where a cancellation lands depends on timing.
//! `SIMULATION_SEEDS=FIRST..END` runs other seeds.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::panic::catch_unwind;
use std::time::Duration;

use fastrand::Rng;
use sandbox_core::registry::Scope;
use sandbox_core::{Capture, Client, Outcome, Result, Sandbox, State, Timeouts};

use crate::fake::{Chaos, Fake, Fault, failing, printing, spec};

const STEPS: usize = 12;

/// What the user has been told so far.
struct Model {
    keep: Client,
    fake: Fake,
    sandboxes: Vec<Sandbox>,
    /// What each checkpoint may hold. A save that was not seen to end may have ended.
    checkpoints: BTreeMap<String, BTreeSet<String>>,
    /// Those whose save was confirmed, and whose removal was not asked for since.
    promised: BTreeSet<String>,
}

impl Model {
    async fn step(&mut self, mut rng: Rng) -> Result<()> {
        let (name, text) = (format!("c{}", rng.u8(..2)), format!("text-{}", rng.u32(..)));
        if self.sandboxes.is_empty() {
            self.sandboxes.push(self.keep.start(spec().no_network()).await?);
        }
        let index = rng.usize(..self.sandboxes.len());
        let sandbox = &mut self.sandboxes[index];
        match rng.u8(..12) {
            0..=2 => {
                sandbox.exec(["write", &text]).await?;
                self.checkpoints.entry(name.clone()).or_default().insert(text.clone());
                let capture = if rng.bool() { Capture::full() } else { Capture::disk() };
                sandbox.checkpoint_with(capture.named(&name)).await?;
                self.checkpoints.insert(name.clone(), [text].into());
                self.promised.insert(name);
            }
            3 | 4 => {
                let saved = self.keep.checkpoint(&name).await?;
                let copy = self.keep.restore(&saved).await?;
                assert_eq!(
                    copy.outcome() == Some(Outcome::Resumed),
                    saved.artifact.scope != Scope::Disk
                );
                self.sandboxes.push(copy);
            }
            5 => {
                self.promised.remove(&name);
                self.keep.remove_checkpoint(&name).await?;
            }
            6 => {
                let children = sandbox.fork([format!("{text}-a"), format!("{text}-b")]).await?;
                self.sandboxes.extend(children.into_iter().flatten());
            }
            7 => {
                sandbox.hibernate().await?;
                assert!(sandbox.wake().await?.processes_preserved());
            }
            8 => sandbox.recreate().await?,
            9 => {
                sandbox.stop().await?;
                sandbox.start().await?;
            }
            10 => drop(self.sandboxes.swap_remove(index)),
            _ => drop(self.keep.prune(None).await?),
        }
        Ok(())
    }

    fn check_machines(&self) {
        let machines = self.fake.world().machines.clone();
        for (name, machine) in machines {
            assert!(machine.is_closed, "{name} lost its walls");
            assert!(machine.workloads <= 1, "{name} runs its workload twice");
        }
    }

    /// With msb well again, all that was promised is there, and all else can be cleared.
    async fn check_end(mut self) {
        self.fake.world().chaos = None;
        self.keep.prune(None).await.unwrap();
        for sandbox in &self.sandboxes {
            assert_ne!(sandbox.inspect().await.map(|info| info.state).ok(), Some(State::Paused));
        }
        for name in &self.promised {
            let copy = self.keep.restore(&self.keep.checkpoint(name).await.unwrap()).await.unwrap();
            let text = copy.exec(["read"]).await.unwrap().stdout_text().into_owned();
            assert!(self.checkpoints[name].contains(&text), "{name} holds {text:?}");
        }
        self.sandboxes.clear();
        let pruned = self.keep.prune(Some(Duration::ZERO)).await.unwrap();
        assert!(pruned.problems.is_empty(), "{pruned:?}");
        assert_eq!(self.fake.world().machines.len(), 0);
        for folder in ["artifacts", "sandboxes", "tmp"] {
            assert_eq!(
                self.keep.home().join(folder).read_dir().into_iter().flatten().count(),
                0,
                "{folder}"
            );
        }
    }
}

fn chaos(mut rng: Rng) -> Chaos {
    // Junk that claims success can be told from the truth only where msb has something to say.
    let has_reply = |call: &str| {
        ["msb exec", "msb status", "msb image", "snapshot create"]
            .iter()
            .any(|verb| call.contains(verb))
    };
    Box::new(move |call| match rng.u8(..40) {
        0 => Some(Fault::Instead(failing("io error: No space left on device (os error 28)"))),
        1 => Some(Fault::After(failing("\u{1b}[0m\0junk"))),
        2 if has_reply(call) => Some(Fault::Instead(printing("}{"))),
        3 => Some(Fault::Hang),
        _ => None,
    })
}

fn simulate(seed: u64) {
    let (fake, mut rng, mut timeouts) =
        (Fake::default(), Rng::with_seed(seed), Timeouts::default());
    // The scripted msb answers at once or never, so no honest call can meet this deadline.
    let patience = Duration::from_millis(10);
    (timeouts.call, timeouts.boot, timeouts.transfer) = (patience, patience, patience);
    let (keep, _home) = fake.client(timeouts);
    fake.world().chaos = Some(chaos(rng.fork()));
    let mut model = Model {
        keep,
        fake,
        sandboxes: Vec::new(),
        checkpoints: BTreeMap::new(),
        promised: BTreeSet::new(),
    };

    for _ in 0..STEPS {
        let patience =
            if rng.u8(..4) == 0 { Duration::from_micros(rng.u64(..6000)) } else { Duration::MAX };
        let _ = run(async { tokio::time::timeout(patience, model.step(rng.fork())).await });
        model.check_machines();
    }
    run(model.check_end());
}

/// On a runtime of its own, whose end waits for whatever a cancelled step left going.
fn run<T>(work: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(work)
}

fn seeds() -> Range<u64> {
    let Ok(range) = std::env::var("SIMULATION_SEEDS") else { return 0..200 };
    let (first, end) = range.split_once("..").expect("SIMULATION_SEEDS is FIRST..END");
    first.parse().unwrap()..end.parse().unwrap()
}

#[test]
fn the_promises_hold_under_faults() {
    const LANES: u64 = 4;
    let broken_in = |lane| {
        seeds()
            .filter(|seed| seed % LANES == lane && catch_unwind(|| simulate(*seed)).is_err())
            .collect::<Vec<_>>()
    };
    let broken: Vec<_> = std::thread::scope(|scope| {
        let lanes: Vec<_> = (0..LANES).map(|lane| scope.spawn(move || broken_in(lane))).collect();
        lanes.into_iter().flat_map(|lane| lane.join().unwrap()).collect()
    });
    assert_eq!(broken, [0; 0], "these seeds broke a promise");
}
