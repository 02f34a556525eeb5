//! Taking checkpoints, and what is built on them: recreate, and removal with a save.

use std::sync::{Mutex, PoisonError};

use checkpoint_registry::lifecycle::Step;
use checkpoint_registry::store::Lease;
use checkpoint_registry::{
    Annotation, Artifact, ArtifactRecord, Checkpoint, Id, RestoreOptions, Scope,
};
use jiff::Timestamp;
use sandbox_backend::background::random_id;
use sandbox_backend::{Pause, Saved, async_trait, lacks};
use sandbox_spec::{CheckpointName, Root};

use super::Sandbox;
use crate::client::{check_host, check_restore};
use crate::{Error, ErrorKind, Remedy, Result, State};

const MESSAGE_LIMIT: usize = 4 << 10;

/// What a checkpoint is to hold, and its name.
#[derive(Debug, Clone)]
#[must_use]
pub struct Capture {
    name: Option<String>,
    full: bool,
    message: Option<String>,
    is_temporary: bool,
}

impl Capture {
    /// The files, volumes included. A restore boots cold.
    pub fn disk() -> Self {
        Self { name: None, full: false, message: None, is_temporary: false }
    }

    /// The memory and processes too. A restore resumes them.
    pub fn full() -> Self {
        Self { full: true, ..Self::disk() }
    }

    /// Names the checkpoint, replacing any of that name. By default a new name is made up.
    pub fn named(self, name: impl Into<String>) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    /// Says what it holds, in up to 4 KiB, for [`Client::history`](crate::Client::history) to show.
    pub fn message(self, text: impl Into<String>) -> Self {
        Self { message: Some(text.into()), ..self }
    }

    /// Has the checkpoint removed when its sandbox is, and so the one that a rollback to it takes.
    pub fn temporary(self) -> Self {
        Self { is_temporary: true, ..self }
    }
}

/// What becomes of the sandbox once it has been captured.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Then {
    KeepRunning,
    /// It stays frozen, so that it can do nothing that the capture has missed.
    End,
}

struct Freezer<'a> {
    sandbox: &'a Sandbox,
    then: Then,
    /// The last moment at which the guest's files were surely those of the capture.
    still_at: Mutex<Timestamp>,
}

#[async_trait]
impl Pause for Freezer<'_> {
    async fn begin(&self) -> Result<()> {
        let is_needed =
            self.then == Then::End || self.sandbox.backend.capabilities().captures_frozen;
        if is_needed { self.sandbox.freeze().await } else { Ok(()) }
    }

    async fn end(&self) -> Result<()> {
        if self.sandbox.instance().is_frozen()? {
            *self.still_at.lock().unwrap_or_else(PoisonError::into_inner) = Timestamp::now();
        }
        if self.then == Then::KeepRunning { self.sandbox.thaw().await } else { Ok(()) }
    }
}

impl Sandbox {
    /// Saves its files and its spec under `name`. It keeps running.
    pub async fn checkpoint(&self, name: impl Into<String>) -> Result<Checkpoint> {
        self.checkpoint_with(Capture::disk().named(name)).await
    }

    /// Saves what `capture` says. A checkpoint of the same name stays until this one is durable.
    pub async fn checkpoint_with(&self, capture: Capture) -> Result<Checkpoint> {
        let (lock, _) = self.begin(Step::Capture).await?;
        let save = |sandbox: Self| async move { sandbox.save(capture, Then::KeepRunning).await };
        self.finish_locked(&lock, save).await
    }

    /// Saves all of its state, then removes it. If the save fails, it is untouched.
    pub async fn checkpoint_and_remove(&self) -> Result<Checkpoint> {
        self.require_full_checkpoints()?;
        let (lock, _) = self.begin(Step::Capture).await?;
        let save_and_remove = |sandbox: Self| async move {
            let is_running = sandbox.state().await? == State::Running;
            let capture = Capture { full: is_running, ..Capture::disk() };
            let checkpoint = sandbox.save(capture, Then::End).await?;
            sandbox.destroy().await.map_err(held_by(&checkpoint))?;
            Ok(checkpoint)
        };
        self.finish_locked(&lock, save_and_remove).await
    }

    /// Saves it, removes it, and restores it under the same name, on the same fixed ports.
    ///
    /// If the save fails it is untouched. If the restore fails, the error names the checkpoint.
    pub async fn recreate(&mut self) -> Result<()> {
        let record = self.reload().await?.record.clone();
        let checkpoint = self.checkpoint_and_remove().await?;
        let mut options = RestoreOptions::default();
        (options.name, options.ports) = (Some(record.name), record.config.ports);
        let restored = async {
            let mut restored = self.client.restore_with(&checkpoint, &options).await?;
            if record.detached {
                restored.detach().await?;
            }
            Ok(restored)
        };
        let restored = restored.await.map_err(held_by(&checkpoint))?;
        self.owner = None;
        *self = restored;
        self.client.remove_checkpoint(&checkpoint.name).await.map(drop)
    }

    pub(super) async fn save(&self, capture: Capture, then: Then) -> Result<Checkpoint> {
        if capture.message.as_ref().is_some_and(|text| text.len() > MESSAGE_LIMIT) {
            let message = "the message is over the limit of 4 KiB; shorten it";
            return Err(Error::new(ErrorKind::LimitExceeded, message));
        }
        let (id, now) = (random_id(), Timestamp::now());
        let made_up =
            || format!("{:.64}-{}-{:.4}", self.name, now.strftime("%Y%m%d-%H%M%S"), id.to_string());
        let name: CheckpointName = capture.name.unwrap_or_else(made_up).parse()?;
        // An entry that cannot be read will not be replaced, so say that before the work.
        self.client.find_checkpoint(&name).await?;

        let (artifact, lease) = self.capture(id, Some(name.clone()), capture.full, then).await?;
        let checkpoint = Checkpoint::of(
            &self.instance().record,
            self.client.namespace().clone(),
            name,
            artifact,
            now,
        );
        let mut annotation = Annotation::default();
        annotation.message = capture.message;
        annotation.owner = capture.is_temporary.then(|| self.instance().record.id);
        let committed = self.commit(&checkpoint, lease, annotation).await;
        self.undo_if_failed(id, committed).await.map(|()| checkpoint)
    }

    /// Needs the lock. The artifact is garbage once its lease is dropped, unless a record names it.
    pub(super) async fn capture(
        &self,
        id: Id,
        name: Option<CheckpointName>,
        full: bool,
        then: Then,
    ) -> Result<(Artifact, Lease)> {
        let freezer = Freezer { sandbox: self, then, still_at: Timestamp::now().into() };
        let captured = self.capture_under(id, name, full, &freezer).await?;
        let time = freezer.still_at.into_inner().unwrap_or_else(PoisonError::into_inner);
        // Without this note, a diff is only slower.
        let _ = self.change_lineage(|lineage| lineage.pass(Some(id), time));
        Ok(captured)
    }

    pub(super) async fn capture_under(
        &self,
        id: Id,
        name: Option<CheckpointName>,
        full: bool,
        pause: &dyn Pause,
    ) -> Result<(Artifact, Lease)> {
        self.check_capturable(full)?;
        self.client.progress().step(format!("saving {}", self.name));
        let instance = self.instance();
        let scope = match full {
            true => Scope::Full(self.running().await?.evidence(Some(&id.to_string())).await?),
            false => Scope::Disk,
        };
        let record = ArtifactRecord::new(
            id,
            self.backend.location(),
            name.map(|name| (self.client.namespace().clone(), name)),
        );
        let captured = async {
            let lease = self.client.store(move |store| store.begin_artifact(&record)).await?;
            let mut artifact = Artifact::new(id, scope, Vec::new());
            let into = Saved::new(&artifact, lease.folder());
            let captured = self.backend.save(&instance, into, pause).await?;
            (artifact.volumes, artifact.volumes_in_image) =
                (captured.volumes, captured.volumes_in_image);
            Ok((artifact, lease))
        };
        self.undo_if_failed(id, captured.await).await
    }

    pub(super) async fn undo_if_failed<T>(&self, artifact: Id, result: Result<T>) -> Result<T> {
        let Err(error) = result else { return result };
        let thawed = self.thaw().await;
        self.client.collect_or_warn([artifact]).await;
        Err(match thawed {
            Ok(()) => error,
            Err(stuck) => error.noting(format_args!("and it may still be paused: {stuck}")),
        })
    }

    /// Refuses now what could not be restored later.
    pub(super) fn check_capturable(&self, full: bool) -> Result<()> {
        let instance = self.instance();
        let config = &instance.record.config;
        if full {
            self.require_full_checkpoints()?;
        } else if let Root::Tmpfs(_) = config.root {
            return Err(Error::new(
                ErrorKind::Unsupported,
                "a disk checkpoint cannot hold a root that is in memory; take a full one",
            ));
        }
        check_restore(&*self.backend, full, &check_host(config)?)
    }

    fn require_full_checkpoints(&self) -> Result<()> {
        match self.backend.capabilities().full_checkpoints {
            true => Ok(()),
            false => Err(lacks(&*self.backend, "copy a sandbox's memory and processes")),
        }
    }
}

fn held_by(Checkpoint { name, source, .. }: &Checkpoint) -> impl FnOnce(Error) -> Error {
    move |error| {
        let held = error.noting(format_args!("the checkpoint {name} holds the state"));
        held.advising(Remedy::Restore(name.clone(), source.clone()))
    }
}
