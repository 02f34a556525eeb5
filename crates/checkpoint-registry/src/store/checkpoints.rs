//! Named checkpoints.

use std::fs;
use std::path::PathBuf;

use sandbox_spec::{CheckpointName, Namespace};

use super::disk::{self, Lock, Staged};
use super::{Lease, Result, Store, names};
use crate::Checkpoint;
use crate::history::Replace;

impl Store {
    fn namespace_folder(&self, namespace: &Namespace) -> PathBuf {
        self.home.join("checkpoints").join(namespace.as_str())
    }

    fn checkpoint_file(&self, namespace: &Namespace, name: &CheckpointName) -> PathBuf {
        self.namespace_folder(namespace).join(format!("{name}.json"))
    }

    /// The checkpoint of that name.
    pub fn checkpoint(
        &self,
        namespace: &Namespace,
        name: &CheckpointName,
    ) -> Result<Option<Checkpoint>> {
        let (folder, file) =
            (self.namespace_folder(namespace), self.checkpoint_file(namespace, name));
        let is_reserved = names::is_reserved(&folder) || names::is_reserved(&file);
        let found = if is_reserved { None } else { disk::read(&file)? };
        Ok(found.filter(|it: &Checkpoint| {
            !names::is_other_case(&it.name, name) && !names::is_other_case(&it.namespace, namespace)
        }))
    }

    /// Refuses a name that this home's file system cannot keep apart. A commit checks it again.
    pub fn check_name(&self, namespace: &Namespace, name: &CheckpointName) -> Result<()> {
        names::check(namespace.as_str(), &self.namespace_folder(namespace))?;
        names::check(name.as_str(), &self.checkpoint_file(namespace, name))
    }

    /// Each checkpoint of the namespace, or what is wrong with its file.
    pub fn checkpoints(&self, namespace: &Namespace) -> Result<Vec<Result<Checkpoint>>> {
        let folder = self.namespace_folder(namespace);
        names::check(namespace.as_str(), &folder).and_then(|()| disk::read_all(&folder))
    }

    /// Each namespace that has ever had a checkpoint.
    pub fn namespaces(&self) -> Result<Vec<Namespace>> {
        let folders = disk::children(&self.home.join("checkpoints"))?;
        Ok(folders.iter().filter_map(|folder| folder.file_name()?.to_str()?.parse().ok()).collect())
    }

    /// Gives the checkpoint its name, once all in its artifact's folder is durable.
    ///
    /// Returns the checkpoint that had the name, whose artifact may now be garbage.
    pub fn commit(
        &self,
        checkpoint: &Checkpoint,
        lease: &Lease,
        replace: Replace,
    ) -> Result<Option<Checkpoint>> {
        let Checkpoint { namespace, name, .. } = checkpoint;
        // The file is looked at only under the lock: Windows cannot replace one that is open.
        names::check(namespace.as_str(), &self.namespace_folder(namespace))?;
        self.note_name(lease, checkpoint)?;
        lease.sync()?;
        let staged = Staged::new(&self.home, self.checkpoint_file(namespace, name), checkpoint)?;

        let folder = self.namespace_folder(namespace);
        let _table = Lock::exclusive(&folder)?;
        self.check_name(namespace, name)?;
        let replaced = self.check_replacement(namespace, name, replace)?;
        staged.publish()?;
        disk::sync(&folder)?;
        Ok(replaced)
    }

    /// Gives a removed checkpoint its name back, unless another has taken it since.
    pub fn reinstate(&self, checkpoint: &Checkpoint, _lease: &Lease) -> Result<()> {
        let (folder, file) = (
            self.namespace_folder(&checkpoint.namespace),
            self.checkpoint_file(&checkpoint.namespace, &checkpoint.name),
        );
        let _table = Lock::exclusive(&folder)?;
        if !file.exists() {
            Staged::new(&self.home, file, checkpoint)?.publish()?;
        }
        disk::sync(&folder)
    }

    /// Frees the name, if `is_unwanted` holds for the checkpoint that has it now.
    ///
    /// Returns that checkpoint, whose artifact may now be garbage.
    pub fn remove_checkpoint(
        &self,
        namespace: &Namespace,
        name: &CheckpointName,
        is_unwanted: impl FnOnce(&Checkpoint) -> bool,
    ) -> Result<Option<Checkpoint>> {
        let (folder, file) =
            (self.namespace_folder(namespace), self.checkpoint_file(namespace, name));
        let _table = Lock::exclusive(&folder)?;
        let removed = self.checkpoint(namespace, name)?.filter(is_unwanted);
        if removed.is_some() {
            fs::remove_file(&file).map_err(disk::at(&file))?;
            disk::sync(&folder)?;
        }
        Ok(removed)
    }

    /// The checkpoint of that name, read only when no change to it is half done.
    pub(super) fn settled_checkpoint(
        &self,
        namespace: &Namespace,
        name: &CheckpointName,
    ) -> Result<Option<Checkpoint>> {
        let _table = Lock::shared_if_present(&self.namespace_folder(namespace))?;
        self.checkpoint(namespace, name)
    }
}
