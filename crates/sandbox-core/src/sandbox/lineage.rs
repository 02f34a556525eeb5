//! The notes that say where a sandbox's files came from: for its history, and for a diff.

use checkpoint_registry::history::{Annotation, History, Lineage, Replace, Revision};
use checkpoint_registry::store::Lease;
use checkpoint_registry::{Checkpoint, Id, Stored};

use super::SandboxHandle;
use crate::{Error, ErrorKind, Result};

const LINEAGE: &str = "lineage";
const START_IMAGE: &str = "start-image";
const START_CHECKPOINT: &str = "start-checkpoint";

/// What a sandbox was first made from.
pub(crate) enum Start {
    /// Its spec's image, with the digest that this had, if that is known.
    Image(Option<String>),
    Saved(Box<Checkpoint>),
}

impl SandboxHandle {
    /// Its own checkpoints, oldest first, and none of an earlier sandbox of its name.
    pub async fn history(&self) -> Result<Vec<Revision>> {
        let all = self.home.revisions().await?.items;
        Ok(History::of(all, self.instance().record.id).into_revisions())
    }

    pub(crate) async fn note_start(&self, start: &Start) -> Result<()> {
        let instance = self.instance();
        match start {
            Start::Image(None) => Ok(()),
            Start::Image(Some(digest)) => instance.write_note(START_IMAGE, digest.as_bytes()),
            Start::Saved(checkpoint) => {
                instance.write_note(START_CHECKPOINT, &encode(&**checkpoint)?)?;
                self.descend_from(checkpoint.artifact.id).await
            }
        }
    }

    /// `None` for one that an older release restored.
    pub(super) fn first_state(&self) -> Result<Option<Start>> {
        let instance = self.instance();
        if let Some(saved) = instance.note(START_CHECKPOINT)? {
            return Ok(Checkpoint::decode(&saved).ok().map(|it| Start::Saved(it.into())));
        }
        let digest = instance.note(START_IMAGE)?.and_then(|it| String::from_utf8(it).ok());
        Ok((digest.is_some() || instance.record.origin.is_none()).then_some(Start::Image(digest)))
    }

    /// Without one, a diff is slower and the next checkpoint has no parent.
    pub(super) fn lineage(&self) -> Result<Lineage> {
        let noted = self.instance().note(LINEAGE)?;
        Ok(noted.and_then(|bytes| Lineage::decode(&bytes).ok()).unwrap_or_default())
    }

    pub(super) fn change_lineage(&self, change: impl FnOnce(&mut Lineage)) -> Result<()> {
        let before = self.lineage()?;
        let mut lineage = before.clone();
        change(&mut lineage);
        if lineage == before {
            return Ok(());
        }
        self.instance().write_note(LINEAGE, &encode(&lineage)?)
    }

    pub(super) async fn descend_from(&self, artifact: Id) -> Result<()> {
        let noted = self.home.store(move |store| store.annotation(artifact)).await;
        let ancestors = noted.unwrap_or_default().ancestors;
        self.change_lineage(|lineage| lineage.descend(artifact, &ancestors))
    }

    /// Needs the lock. Gives a capture of this sandbox its place in the history, and its name.
    pub(crate) async fn commit(
        &self,
        checkpoint: &Checkpoint,
        lease: Lease,
        annotation: Annotation,
        replace: Replace,
    ) -> Result<Option<Checkpoint>> {
        let is_owned = annotation.is_temporary;
        let (lease, id) = (self.annotate(lease, annotation).await?, checkpoint.artifact.id);
        // If the commit fails, the history passes over an ancestor that does not exist.
        self.change_lineage(|lineage| {
            lineage.descend(id, &lineage.ancestors.clone());
            lineage.owns_checkpoints |= is_owned;
        })?;
        self.home.commit(checkpoint, lease, replace).await
    }

    /// Fills in the sandbox and the ancestors, and keeps the annotation with the artifact.
    pub(super) async fn annotate(&self, lease: Lease, mut annotation: Annotation) -> Result<Lease> {
        annotation.ancestors = self.lineage()?.ancestors;
        annotation.taken_from = Some(self.instance().record.id);
        self.home.store(move |store| store.annotate(&lease, &annotation).map(|()| lease)).await
    }
}

fn encode(note: &impl Stored) -> Result<Vec<u8>> {
    note.encode().map_err(|cause| Error::of(ErrorKind::Store, cause))
}
