//! Copies of a sandbox, from one capture that has no name.

use checkpoint_registry::history::Annotation;
use checkpoint_registry::lifecycle::Step;
use checkpoint_registry::{Checkpoint, RestoreOptions};
use futures_util::{StreamExt, stream};
use jiff::Timestamp;
use sandbox_backend::background::{cores, random_id};

use super::capture::Then;
use super::{Sandbox, SandboxHandle, Until};
use crate::Result;
use crate::home::UnnamedArtifact;

impl SandboxHandle {
    /// Makes a running copy for each name, from one capture of its memory and files.
    ///
    /// The copies have its network policy and limits, and new host ports. One that fails leaves nothing.
    pub async fn fork(
        &self,
        children: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Vec<Result<Sandbox>>> {
        self.fork_with(named(children)?).await
    }

    /// Like [`SandboxHandle::fork`], from its files alone, so on any backend. Each copy boots cold.
    pub async fn fork_disk(
        &self,
        children: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Vec<Result<Sandbox>>> {
        self.fork_with(named(children)?.into_iter().map(RestoreOptions::disk_only).collect()).await
    }

    /// Like [`SandboxHandle::fork`], with options for each copy. If all are `disk_only`, it saves only files.
    pub async fn fork_with(&self, children: Vec<RestoreOptions>) -> Result<Vec<Result<Sandbox>>> {
        let full = children.iter().any(|child| !child.disk_only);
        self.check_capturable(full)?;
        for child in children.iter().filter(|child| !child.share_mounts) {
            self.factory.check_copy(&child.unreplaced(&self.instance().record.config)).await?;
        }
        let (unnamed, guard) = self.capture_unnamed(full).await?;
        let restores: Vec<_> = children
            .iter()
            .map(|child| self.factory.restore_until(&unnamed, child, Until::Ready))
            .collect();
        let results = stream::iter(restores).buffered(cores()).collect().await;
        guard.free().await;
        Ok(results)
    }

    /// A checkpoint that lasts as long as its guard, and any sandbox that is made from it.
    pub(super) async fn capture_unnamed(
        &self,
        full: bool,
    ) -> Result<(Checkpoint, UnnamedArtifact)> {
        let (id, (lock, _)) = (random_id(), self.begin(Step::Capture).await?);
        let capture = |sandbox: Self| async move {
            let (artifact, lease) = sandbox.capture(id, None, full, Then::KeepRunning).await?;
            let annotated = sandbox.annotate(lease, Annotation::default()).await;
            let lease = sandbox.undo_if_failed(id, annotated).await?;
            Ok((artifact, UnnamedArtifact::new(&sandbox.home, id, Some(lease))))
        };
        let (artifact, guard) = self.finish_locked(&lock, capture).await?;
        let (record, namespace) = (&self.instance().record, self.home.namespace.clone());
        let name = id.to_string().parse()?;
        Ok((Checkpoint::of(record, namespace, name, artifact, Timestamp::now()), guard))
    }
}

fn named(names: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Vec<RestoreOptions>> {
    names.into_iter().map(|name| Ok(RestoreOptions::named(name.as_ref())?)).collect()
}
