//! Checkpoints of several sandboxes that show one moment.

use std::sync::{Mutex, PoisonError};

use checkpoint_registry::history::{Annotation, Kind, Replace};
use checkpoint_registry::lifecycle::Step;
use checkpoint_registry::store::Lease;
use checkpoint_registry::{Checkpoint, Id};
use futures_util::future::join_all;
use jiff::Timestamp;
use sandbox_backend::background::{finish, random_id};
use sandbox_backend::{Pause, async_trait, lacks};
use sandbox_spec::{CheckpointName, Labels};
use tokio::sync::watch;

use crate::{Client, Error, ErrorKind, Result, Sandbox, SandboxHandle};

/// One sandbox's part in the work.
struct Part {
    sandbox: SandboxHandle,
    artifact: Id,
    name: CheckpointName,
    labels: Labels,
}

impl Client {
    /// Saves the files of each sandbox under its new name, with these labels added.
    ///
    /// All are paused before the first is read, and until the last has been. So the checkpoints are
    /// what a crash of all at once would leave. If one fails, none is kept. They are in no
    /// sandbox's history, and nothing replaces one.
    pub async fn checkpoint_together<'a>(
        &self,
        sandboxes: impl IntoIterator<Item = (&'a Sandbox, CheckpointName, Labels)>,
    ) -> Result<Vec<Checkpoint>> {
        let part = |(sandbox, name, labels): (&Sandbox, _, _)| Part {
            sandbox: sandbox.handle(),
            artifact: random_id(),
            name,
            labels,
        };
        let parts: Vec<_> = sandboxes.into_iter().map(part).collect();
        self.check_parts(&parts).await?;

        // In one order, or two callers could each wait for a lock that the other has.
        let mut by_name: Vec<_> = parts.iter().map(|part| &part.sandbox).collect();
        by_name.sort_by_key(|sandbox| sandbox.name());
        let mut locks = Vec::new();
        for sandbox in by_name {
            locks.push(sandbox.begin(Step::Capture).await?.0);
        }
        let client = self.clone();
        finish(async move {
            let _locks = locks;
            let saved = client.save_parts(&parts).await;
            if saved.is_err() {
                client.discard_parts(&parts).await;
            }
            saved
        })
        .await
    }

    async fn check_parts(&self, parts: &[Part]) -> Result<()> {
        for (index, Part { sandbox, name, .. }) in parts.iter().enumerate() {
            if !sandbox.backend.capabilities().captures_frozen {
                return Err(lacks(&*sandbox.backend, "save several sandboxes at one moment"));
            }
            sandbox.check_capturable(false)?;
            if parts[..index]
                .iter()
                .any(|it| it.sandbox.name() == sandbox.name() || it.name == *name)
            {
                let message =
                    format!("{} or {name} is given twice; give each once", sandbox.name());
                return Err(Error::new(ErrorKind::Invalid, message));
            }
            // Several names cannot be replaced in one step.
            if self.home.find_checkpoint(name).await?.is_some() {
                let message = format!("the checkpoint {name} exists; choose a new name");
                return Err(Error::new(ErrorKind::NameTaken, message));
            }
        }
        Ok(())
    }

    async fn save_parts(&self, parts: &[Part]) -> Result<Vec<Checkpoint>> {
        let (barriers, now) = (Barriers::default(), Timestamp::now());
        let saves: Vec<_> =
            parts.iter().map(|part| part.save(barriers.join(&part.sandbox), now)).collect();
        let saved: Vec<_> = join_all(saves).await.into_iter().collect::<Result<_>>()?;
        let mut checkpoints = Vec::new();
        for (part, (checkpoint, lease)) in parts.iter().zip(saved) {
            let mut annotation = Annotation::default();
            annotation.kind = Kind::Part;
            let own = Replace::Own(part.sandbox.instance().record.id);
            part.sandbox.commit(&checkpoint, lease, annotation, own).await?;
            checkpoints.push(checkpoint);
        }
        Ok(checkpoints)
    }

    async fn discard_parts(&self, parts: &[Part]) {
        for Part { name, artifact, .. } in parts {
            let id = *artifact;
            if let Err(error) =
                self.home.remove_checkpoint_if(name, move |it| it.artifact.id == id).await
            {
                tracing::warn!(
                    "the checkpoint {name} is left without the others of its set: {error}"
                );
            }
            self.home.collect_or_warn([*artifact]).await;
        }
    }
}

impl Part {
    async fn save(&self, pause: SharedPause<'_>, now: Timestamp) -> Result<(Checkpoint, Lease)> {
        let Self { sandbox, name, .. } = self;
        let captured = sandbox.capture_under(self.artifact, Some(name.clone()), false, &pause);
        let (artifact, lease) = captured.await.map_err(|error| error.context(sandbox.name()))?;
        let (record, namespace) = (&sandbox.instance().record, sandbox.home.namespace.clone());
        let mut checkpoint = Checkpoint::of(record, namespace, name.clone(), artifact, now);
        checkpoint.config.labels.merge(&self.labels);
        Ok((checkpoint, lease))
    }
}

/// The three points at which each capture waits for all the others.
#[derive(Default)]
struct Barriers {
    prepared: watch::Sender<()>,
    frozen: watch::Sender<()>,
    read: watch::Sender<()>,
}

impl Barriers {
    fn join<'a>(&'a self, sandbox: &'a SandboxHandle) -> SharedPause<'a> {
        let [prepared, frozen, read] = [&self.prepared, &self.frozen, &self.read].map(|barrier| {
            BarrierGuard { barrier, pending: Mutex::new(Some(barrier.subscribe())) }
        });
        SharedPause { sandbox, prepared, frozen, read }
    }
}

/// One capture's place at a barrier. A drop counts as arrival, so a failed capture blocks nobody.
struct BarrierGuard<'a> {
    barrier: &'a watch::Sender<()>,
    pending: Mutex<Option<watch::Receiver<()>>>,
}

impl BarrierGuard<'_> {
    async fn wait(&self) {
        self.pending.lock().unwrap_or_else(PoisonError::into_inner).take();
        self.barrier.closed().await;
    }
}

struct SharedPause<'a> {
    sandbox: &'a SandboxHandle,
    prepared: BarrierGuard<'a>,
    frozen: BarrierGuard<'a>,
    read: BarrierGuard<'a>,
}

#[async_trait]
impl Pause for SharedPause<'_> {
    async fn begin(&self) -> Result<()> {
        self.prepared.wait().await;
        self.sandbox.freeze().await?;
        self.frozen.wait().await;
        Ok(())
    }

    /// One that ran on early could write to a volume that another is still reading.
    async fn end(&self) -> Result<()> {
        self.read.wait().await;
        self.sandbox.thaw().await
    }
}
