//! Artifacts that were given up while the backend was making them, and that it may finish yet.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use super::{Result, Store, disk};
use crate::{ArtifactRecord, Id};

impl Store {
    fn late_folder(&self) -> PathBuf {
        self.home.join("late")
    }

    pub(super) fn late_file(&self, id: Id) -> PathBuf {
        self.late_folder().join(format!("{id}.json"))
    }

    /// Each such artifact, or what is wrong with its record. Nothing needs them.
    pub fn late_artifacts(&self) -> Result<Vec<Result<ArtifactRecord>>> {
        disk::read_all(&self.late_folder())
    }

    /// Forgets one, if it was begun more than `age` ago.
    pub fn forget_late_artifact(&self, id: Id, age: Duration) -> Result<()> {
        let file = self.late_file(id);
        let begun = disk::if_present(&file, file.metadata().and_then(|found| found.modified()))?;
        if begun.is_some_and(|begun| begun.elapsed().is_ok_and(|elapsed| elapsed > age)) {
            disk::if_present(&file, fs::remove_file(&file))?;
        }
        Ok(())
    }
}
