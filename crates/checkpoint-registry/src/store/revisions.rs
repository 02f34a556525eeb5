//! Checkpoints with their annotations, and with what has become of their sandboxes.

use std::collections::HashMap;

use sandbox_spec::{CheckpointName, Namespace, SandboxName};

use super::{Result, Store};
use crate::history::{History, Replace, Revision};
use crate::{Checkpoint, SandboxRecord};

impl Store {
    /// The checkpoint with what this home knows of it, apart from its parent.
    pub fn revision(&self, checkpoint: Checkpoint) -> Result<Revision> {
        let namesake = self.kept_sandbox(&checkpoint.source)?;
        let annotation = self.annotation(checkpoint.artifact.id)?;
        Ok(Revision::new(checkpoint, annotation, namesake.as_ref()))
    }

    /// Each checkpoint of the namespace by name, or what is wrong with its files.
    pub fn revisions(&self, namespace: &Namespace) -> Result<Vec<Result<Revision>>> {
        let all = self.checkpoints(namespace)?;
        let names: HashMap<_, _> =
            all.iter().flatten().map(|it| (it.artifact.id, it.name.clone())).collect();
        let mut namesakes = HashMap::new();
        let describe = |checkpoint: Result<Checkpoint>| {
            let checkpoint = checkpoint?;
            let source = checkpoint.source.clone();
            if !namesakes.contains_key(&source) {
                namesakes.insert(source.clone(), self.kept_sandbox(&source)?);
            }
            let annotation = self.annotation(checkpoint.artifact.id)?;
            let mut revision = Revision::new(checkpoint, annotation, namesakes[&source].as_ref());
            revision.parent = revision.ancestors.iter().find_map(|id| names.get(id)).cloned();
            Ok(revision)
        };
        Ok(all.into_iter().map(describe).collect())
    }

    /// Of `all`, the history of the sandbox that has this name, or else what earlier ones have left.
    pub fn history(&self, all: Vec<Revision>, sandbox: &SandboxName) -> Result<History> {
        Ok(match self.kept_sandbox(sandbox)? {
            Some(record) => History::of(all, record.id),
            None => History::left_by(all, sandbox),
        })
    }

    /// The checkpoint that has this name, if `replace` allows a new one to take it.
    pub fn check_replacement(
        &self,
        namespace: &Namespace,
        name: &CheckpointName,
        replace: Replace,
    ) -> Result<Option<Checkpoint>> {
        let Some(old) = self.checkpoint(namespace, name)? else { return Ok(None) };
        let old = self.revision(old)?;
        replace.check(&old)?;
        Ok(Some(old.checkpoint))
    }

    /// The sandbox of that name, unless it is only what a killed owner left.
    fn kept_sandbox(&self, name: &SandboxName) -> Result<Option<SandboxRecord>> {
        match self.sandbox(name)? {
            Some(record) if record.detached || self.has_live_owner(record.id)? => Ok(Some(record)),
            // Its owner may have detached it, and left, since the first look.
            Some(_) => Ok(self.sandbox(name)?.filter(|record| record.detached)),
            None => Ok(None),
        }
    }
}
