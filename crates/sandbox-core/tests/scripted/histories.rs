//! Random commands over a few names that sandboxes and checkpoints keep reusing, against a model:
//! no state is lost or taken unless the command named it.
//!
//! `HISTORY_SEEDS=COUNT` runs more seeds.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use fastrand::Rng;
use sandbox_core::archive::ImportOptions;
use sandbox_core::{
    Capture, Checkpoint, Client, ErrorKind, RestoreOptions, Result, Rollback, Sandbox, Timeouts,
};
use tempfile::TempDir;

use crate::caller::run;
use crate::fake::{Fake, refused, spec};

const SANDBOXES: [&str; 2] = ["aa", "bb"];
const NAMES: [&str; 3] = ["t1", "t2", "t3"];
const STEPS: usize = 40;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Origin {
    /// Each holds the number of its sandbox, which no later one of that name has.
    Asked(usize),
    Undo(usize),
    Import,
}

#[derive(Debug, Clone)]
struct Saved {
    checkpoint: Checkpoint,
    origin: Origin,
    is_pinned: bool,
    text: String,
}

struct Running {
    sandbox: Sandbox,
    number: usize,
    text: String,
}

struct Model {
    keep: Client,
    rng: Rng,
    step: usize,
    sandboxes: BTreeMap<&'static str, Running>,
    /// Oldest first.
    checkpoints: Vec<Saved>,
    /// Every value that a call has returned, whatever has become of it since.
    returned: Vec<Saved>,
    /// A colleague's checkpoint `t1`, of their own sandbox `aa`.
    archive: PathBuf,
    /// What was seen to happen, so that a rule which is never reached shows.
    seen: BTreeSet<&'static str>,
    _homes: [TempDir; 2],
}

async fn read(sandbox: &Sandbox) -> String {
    sandbox.exec(["read"]).await.unwrap().stdout_text().into_owned()
}

impl Saved {
    fn name(&self) -> &str {
        self.checkpoint.name.as_str()
    }

    fn is_of(&self, number: usize) -> bool {
        [Origin::Asked(number), Origin::Undo(number)].contains(&self.origin)
    }
}

impl Model {
    async fn new(seed: u64) -> Result<Self> {
        let fake = Fake::default();
        let [(keep, home), (colleague, theirs)] =
            [(); 2].map(|()| fake.client(Timeouts::default()));
        let (source, archive) =
            (colleague.start(spec().name("aa")).await?, theirs.path().join("t1"));
        source.exec(["write", "theirs"]).await?;
        colleague.export(&source.checkpoint("t1").await?, &archive).await?;
        source.remove().await?;
        let (sandboxes, checkpoints, returned, seen) = Default::default();
        let (rng, _homes) = (Rng::with_seed(seed), [home, theirs]);
        Ok(Self { keep, rng, step: 0, sandboxes, checkpoints, returned, archive, seen, _homes })
    }

    async fn step(&mut self) -> Result<()> {
        self.step += 1;
        let name = self.rng.choice(SANDBOXES).unwrap();
        let Some(running) = self.sandboxes.get_mut(name) else { return self.start(name).await };
        running.text = format!("step{}", self.step);
        running.sandbox.exec(["write", &running.text]).await?;
        match self.rng.u8(..24) {
            0..9 => self.save(name).await?,
            9..17 => self.roll_back(name).await?,
            17..19 => self.import().await?,
            19 => running.sandbox.recreate().await?,
            20 if self.rng.u8(..3) == 0 => {
                self.keep.prune(Some(Duration::ZERO)).await?;
                self.checkpoints.retain(|saved| saved.is_pinned);
            }
            // A drop only begins the removal, which the next command must allow for.
            21 => drop(self.sandboxes.remove(name)),
            _ => self.sandboxes.remove(name).unwrap().sandbox.remove().await?,
        }
        Ok(())
    }

    /// From the image, or as `restore --name` does.
    async fn start(&mut self, name: &'static str) -> Result<()> {
        let is_left = |it: &&Saved| {
            matches!(it.origin, Origin::Asked(_)) && it.checkpoint.source.as_str() == name
        };
        let (sandbox, text) = match self.checkpoints.iter().rfind(is_left) {
            Some(saved) if self.rng.bool() => {
                self.seen.insert("restored by name");
                let newest = self.keep.newest_checkpoint(name).await?;
                let options = RestoreOptions::default().name(name);
                (self.keep.restore_with(&newest, &options).await?, saved.text.clone())
            }
            Some(_) => (self.keep.start(spec().name(name)).await?, String::new()),
            None => {
                refused(self.keep.newest_checkpoint(name).await, ErrorKind::NotFound);
                (self.keep.start(spec().name(name)).await?, String::new())
            }
        };
        self.sandboxes.insert(name, Running { sandbox, number: self.step, text });
        Ok(())
    }

    /// Whether the name is pinned, or belongs to a sandbox that exists and is not `own`.
    fn is_claimed(&self, name: &str, own: Option<usize>) -> bool {
        let mut others = self.sandboxes.values().map(|it| it.number).filter(|it| Some(*it) != own);
        let old = self.checkpoints.iter().find(|saved| saved.name() == name);
        old.is_some_and(|old| old.is_pinned || others.any(|number| old.is_of(number)))
    }

    fn add(&mut self, saved: Saved, reported: Option<Checkpoint>) {
        let old = self.checkpoints.extract_if(.., |old| old.name() == saved.name()).next();
        assert_eq!(reported, old.map(|old| old.checkpoint), "each replacement is reported");
        self.seen.extend(reported.map(|_| "replaced"));
        self.checkpoints.push(saved.clone());
        self.returned.push(saved);
    }

    async fn save(&mut self, sandbox: &str) -> Result<()> {
        let name = self.rng.choice(NAMES).filter(|_| self.rng.u8(..3) > 0);
        let (replaces, is_pinned) = (self.rng.u8(..5) == 0, self.rng.u8(..10) == 0);
        let capture = name.into_iter().fold(Capture::disk(), Capture::named);
        let capture = if replaces { capture.replace() } else { capture };
        let capture = if is_pinned { capture.pin() } else { capture };
        let Running { sandbox, number, text } = &self.sandboxes[sandbox];
        let (result, number) = (sandbox.take_checkpoint(capture).await, *number);
        if !replaces && name.is_some_and(|name| self.is_claimed(name, Some(number))) {
            self.seen.insert("refused a name");
            refused(result, ErrorKind::NameTaken);
            return Ok(());
        }
        let (taken, origin, text) = (result?, Origin::Asked(number), text.clone());
        self.add(
            Saved { checkpoint: taken.checkpoint.clone(), origin, is_pinned, text },
            taken.replaced,
        );

        let Some(keep) = NonZeroUsize::new(self.rng.usize(..3)).filter(|_| self.rng.bool()) else {
            return Ok(());
        };
        let mut surplus = Vec::new();
        for origin in [origin, Origin::Undo(number)] {
            let counted = self.checkpoints.iter().filter(|it| it.origin == origin && !it.is_pinned);
            surplus.extend(counted.rev().skip(keep.get()).map(|it| it.checkpoint.name.clone()));
        }
        assert_eq!(self.keep.trim_history(&taken.checkpoint, keep).await?, surplus);
        self.seen.extend(surplus.first().map(|_| "trimmed"));
        self.checkpoints.retain(|saved| !surplus.contains(&saved.checkpoint.name));
        Ok(())
    }

    async fn roll_back(&mut self, name: &str) -> Result<()> {
        let number = self.sandboxes[name].number;
        let newest = |origin| self.checkpoints.iter().rfind(|it| it.origin == origin).cloned();
        let (how, rollback, expected) = match (self.rng.u8(..4), self.rng.choice(&self.returned)) {
            (0, Some(old)) => ("went to a value", Rollback::to(&old.checkpoint), Some(old.clone())),
            (1, _) => ("undid", Rollback::undo(), newest(Origin::Undo(number))),
            _ => ("went to the newest", Rollback::to_newest(), newest(Origin::Asked(number))),
        };
        let running = self.sandboxes.get_mut(name).unwrap();
        let result = running.sandbox.rollback(rollback).await;
        let Some(expected) = expected else {
            refused(result, ErrorKind::NotFound);
            return Ok(());
        };
        // Its state lasts only while a sandbox needs it. What has its name now must not stand in.
        if result.is_err() && self.checkpoints.iter().all(|it| it.checkpoint != expected.checkpoint)
        {
            self.seen.insert("refused a value that is gone");
            refused(result, ErrorKind::ArtifactMissing);
            return Ok(());
        }
        self.seen.insert(how);
        let (checkpoint, text) =
            (result?.undo, std::mem::replace(&mut running.text, expected.text));
        self.add(Saved { checkpoint, origin: Origin::Undo(number), is_pinned: false, text }, None);
        Ok(())
    }

    async fn import(&mut self) -> Result<()> {
        let mut options = ImportOptions::default();
        let name = self.rng.choice(NAMES).filter(|_| self.rng.bool());
        (options.name, options.replace) =
            (name.map(str::parse).transpose()?, self.rng.u8(..5) == 0);
        let is_refused = match name {
            Some(name) => self.is_claimed(name, None),
            None => {
                self.checkpoints.iter().any(|it| it.name() == "t1" && it.origin != Origin::Import)
            }
        };
        let result = self.keep.import(&self.archive, &options).await;
        if is_refused && !options.replace {
            self.seen.insert("refused an import");
            refused(result, ErrorKind::NameTaken);
            return Ok(());
        }
        let (imported, text) = (result?, "theirs".to_owned());
        let checkpoint = imported.checkpoint;
        self.add(
            Saved { checkpoint, origin: Origin::Import, is_pinned: false, text },
            imported.replaced,
        );
        Ok(())
    }

    async fn check(&self) -> Result<()> {
        let mut expected: Vec<_> =
            self.checkpoints.iter().map(|it| it.checkpoint.clone()).collect();
        let mut listed = self.keep.checkpoints().await?.items;
        [&mut expected, &mut listed]
            .into_iter()
            .for_each(|all| all.sort_by_key(|it| it.artifact.id));
        assert_eq!(listed, expected);
        for (name, Running { sandbox, number, text }) in &self.sandboxes {
            assert_eq!(read(sandbox).await, *text, "the files of {name}");
            let own =
                self.checkpoints.iter().filter(|it| it.is_of(*number)).map(|it| &it.checkpoint);
            let history = self.keep.history(name).await?.items;
            assert!(history.iter().map(|it| &it.checkpoint).eq(own), "{name} has {history:?}");
        }
        Ok(())
    }
}

async fn play(seed: u64) -> Result<BTreeSet<&'static str>> {
    let mut model = Model::new(seed).await?;
    for _ in 0..STEPS {
        println!("seed {seed}, step {}", model.step + 1);
        Box::pin(model.step()).await?;
        model.check().await?;
    }
    for Saved { checkpoint, text, .. } in &model.checkpoints {
        assert_eq!(
            read(&model.keep.restore(checkpoint).await?).await,
            *text,
            "{}",
            checkpoint.name
        );
    }
    Ok(std::mem::take(&mut model.seen))
}

#[test]
fn no_state_is_lost_or_taken_unless_the_command_named_it() {
    const LANES: u64 = 6;
    let seeds = std::env::var("HISTORY_SEEDS").map_or(30, |count| count.parse().unwrap());
    let run_lane = |lane| {
        let own = (0..seeds).filter(|seed| seed % LANES == lane);
        own.flat_map(|seed| run(Box::pin(play(seed))).unwrap()).collect::<Vec<_>>()
    };
    let seen: BTreeSet<_> = std::thread::scope(|scope| {
        let lanes: Vec<_> = (0..LANES).map(|lane| scope.spawn(move || run_lane(lane))).collect();
        lanes.into_iter().flat_map(|lane| lane.join().unwrap()).collect()
    });
    assert_eq!(seen.len(), 9, "{seen:?}");
}
