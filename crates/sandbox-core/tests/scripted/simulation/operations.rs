//! What a user does in one step.

use fastrand::Rng;
use sandbox_core::{Capture, Checkpoint, ErrorKind, Ready, RestoreOptions, Result, Sandbox};

use super::checks::refusal;
use super::model::{Held, Model, STRANGER, Texts, UNSAVABLE, restricted};
use crate::fake::{BUSY, CACHE};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Operation {
    Start,
    StartUnsupported,
    Prune,
    // These need a sandbox.
    Write,
    Mimic,
    Checkpoint,
    Fork,
    Hibernate,
    Recreate,
    Stop,
    Wake,
    Restart,
    Drop,
    // These need a checkpoint.
    Restore,
    Rollback,
    RemoveCheckpoint,
    ExportAndImport,
    ImportGreedy,
    RestoreTamed,
}

/// Each with its weight.
pub(super) const OPERATIONS: [(Operation, usize); 19] = [
    (Operation::Start, 2),
    (Operation::StartUnsupported, 1),
    (Operation::Prune, 1),
    (Operation::Write, 2),
    (Operation::Mimic, 2),
    (Operation::Checkpoint, 6),
    (Operation::Fork, 2),
    (Operation::Hibernate, 3),
    (Operation::Recreate, 2),
    (Operation::Stop, 2),
    (Operation::Wake, 3),
    (Operation::Restart, 3),
    (Operation::Drop, 1),
    (Operation::Restore, 5),
    (Operation::Rollback, 4),
    (Operation::RemoveCheckpoint, 1),
    (Operation::ExportAndImport, 2),
    (Operation::ImportGreedy, 2),
    (Operation::RestoreTamed, 2),
];

impl Operation {
    pub(super) fn is_refused(self) -> bool {
        matches!(self, Self::StartUnsupported | Self::ImportGreedy)
    }
}

impl Model {
    pub(super) fn choose(&self, rng: &mut Rng) -> Operation {
        if self.sandboxes.is_empty() {
            return Operation::Start;
        }
        let possible = OPERATIONS
            .into_iter()
            .filter(|(operation, _)| {
                *operation < Operation::Restore || !self.checkpoints.is_empty()
            })
            .flat_map(|(operation, weight)| std::iter::repeat_n(operation, weight));
        rng.choice(possible.collect::<Vec<_>>()).unwrap()
    }

    pub(super) async fn perform(&mut self, operation: Operation, mut rng: Rng) -> Result<()> {
        match operation {
            Operation::Start => self.start(rng).await,
            Operation::StartUnsupported => {
                let lacking = [
                    restricted().max_processes(40),
                    restricted().drop_capability("ALL"),
                    restricted().cpus(0.5),
                    restricted().label("sandbox.team", "search"),
                    restricted().ready(Ready::health_check()),
                ];
                let result = self.keep.start(rng.choice(lacking).unwrap()).await;
                Err(refusal(&self.storm, result, ErrorKind::Unsupported, "promise 7"))
            }
            Operation::Prune => self.keep.prune(None).await.map(drop),
            operation if operation < Operation::Restore => self.use_sandbox(operation, rng).await,
            operation => self.use_checkpoint(operation, rng).await,
        }
    }

    async fn start(&mut self, mut rng: Rng) -> Result<()> {
        let spec = match rng.u8(..8) {
            0 => {
                restricted().name(format!("{UNSAVABLE}{}", rng.u32(..))).allow("example.test:8443")
            }
            1 => restricted().name(STRANGER),
            _ => restricted(),
        };
        let sandbox = self.keep.start(spec).await?;
        self.hold(sandbox, [String::new()].into());
        Ok(())
    }

    /// Takes a sandbox that has just been returned as ready.
    pub(super) fn hold(&mut self, sandbox: Sandbox, texts: Texts) {
        self.check_ready(&sandbox, sandbox.outcome());
        self.keep_holding(sandbox, texts);
    }

    fn keep_holding(&mut self, sandbox: Sandbox, texts: Texts) {
        let disk = self.machine(&sandbox).disk;
        assert!(texts.contains(&disk), "promise 3: it holds {disk:?}, and not one of {texts:?}");
        self.sandboxes.push(Held { sandbox, texts });
    }

    async fn use_sandbox(&mut self, operation: Operation, mut rng: Rng) -> Result<()> {
        // The newest more often, so that a stop or a hibernation is soon followed up.
        let index = rng.usize(..2 * self.sandboxes.len()).min(self.sandboxes.len() - 1);
        let (text, texts) = (format!("text{}", rng.u32(..)), self.sandboxes[index].texts.clone());
        let sandbox = &self.sandboxes[index].sandbox;
        match operation {
            Operation::Write => {
                let held = &mut self.sandboxes[index];
                held.texts.insert(text.clone());
                held.sandbox.exec(["write", &text]).await?.ensure_success()?;
                held.texts = [text].into();
            }
            Operation::Mimic => {
                let words = rng.choice([BUSY, CACHE, "sandbox not found: x"]).unwrap();
                self.check_mimicry(sandbox, words, sandbox.exec(["fail", words]).await)?;
            }
            Operation::Checkpoint => {
                let name = format!("c{}", rng.u8(..2));
                let capture = if rng.bool() { Capture::full() } else { Capture::disk() };
                self.may_save(&name, &texts);
                self.sandboxes[index]
                    .sandbox
                    .checkpoint_with(capture.named(&name).replace())
                    .await?;
                self.saved(&name, texts);
            }
            Operation::Fork => {
                let children = sandbox.fork([format!("{text}a"), format!("{text}b")]).await?;
                children.into_iter().flatten().for_each(|child| self.hold(child, texts.clone()));
            }
            Operation::Hibernate => drop(sandbox.hibernate().await?),
            Operation::Recreate => {
                self.sandboxes[index].sandbox.recreate().await?;
                let recreated = self.sandboxes.remove(index).sandbox;
                self.hold(recreated, texts);
            }
            Operation::Stop => drop(sandbox.stop().await?),
            Operation::Wake => self.check_ready(sandbox, Some(sandbox.wake().await?.outcome)),
            Operation::Restart => {
                sandbox.start().await.map(|()| self.check_ready(sandbox, None))?
            }
            _ => drop(self.sandboxes.remove(index)),
        }
        Ok(())
    }

    async fn roll_back(&mut self, target: &Checkpoint, texts: Texts) -> Result<()> {
        let (last, present) = self.sandboxes.iter_mut().enumerate().next_back().unwrap();
        let before = present.texts.clone();
        present.texts.extend(texts.clone());
        let result = self.sandboxes[last].sandbox.rollback(target).await;
        let (outcome, texts) = match &result {
            Ok(done) => (Some(done.outcome), texts),
            Err(error) if error.to_string().contains("is back with") => (None, before),
            Err(_) => return result.map(drop),
        };
        let sandbox = self.sandboxes.remove(last).sandbox;
        self.check_ready(&sandbox, outcome);
        self.keep_holding(sandbox, texts);
        result.map(drop)
    }

    async fn use_checkpoint(&mut self, operation: Operation, mut rng: Rng) -> Result<()> {
        let (name, texts) = rng.choice(self.checkpoints.clone()).unwrap();
        let saved = self.keep.checkpoint(&name).await?;
        match operation {
            Operation::Restore => {
                let options = RestoreOptions::named(&format!("copy{}", rng.u32(..)))?;
                let copy = self.keep.restore_with(&saved, &options).await?;
                self.hold(copy, texts);
                Ok(())
            }
            Operation::Rollback => self.roll_back(&saved, texts).await,
            Operation::RemoveCheckpoint => {
                self.storm.weather().promised.remove(&name);
                self.keep.remove_checkpoint(&name).await.map(drop)
            }
            Operation::ExportAndImport => self.export_and_import(&saved, texts, rng).await,
            Operation::ImportGreedy => self.import_greedy(saved, rng).await,
            _ => self.restore_tamed(saved).await,
        }
    }
}
