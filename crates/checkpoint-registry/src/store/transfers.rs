//! Scratch folders for exports and imports, and the record of what this home has exported.

use std::fs;
use std::path::{Path, PathBuf};

use host_system::files;

use super::disk::{self, Lock, Staged};
use super::{Result, Store};
use crate::Id;
use crate::archive::Fingerprint;
use crate::archive::export_record::ExportRecord;

/// A link to a file outside the home that goes when the scratch folder does.
const ADOPTED: &str = ".adopted";

/// A private folder that is deleted when this is dropped, or by a sweep once its owner has died.
#[derive(Debug)]
pub struct Scratch {
    folder: PathBuf,
    _lock: Lock,
}

impl Scratch {
    /// The folder.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Has one file elsewhere deleted with the folder. Call it before that absolute path exists.
    pub fn adopt(&self, file: &Path) -> Result<()> {
        files::write_pointer(file, &self.folder.join(ADOPTED)).map_err(disk::at(&self.folder))
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // What stays is the next sweep's to report.
        let _ = clear(&self.folder);
    }
}

fn clear(folder: &Path) -> Result<()> {
    if let Ok(file) = files::read_pointer(&folder.join(ADOPTED))
        && file.is_file()
    {
        disk::if_present(&file, fs::remove_file(&file))?;
    }
    disk::remove_folder(folder)
}

impl Store {
    fn scratch_folder(&self) -> PathBuf {
        self.home.join("scratch")
    }

    fn exports_folder(&self) -> PathBuf {
        self.home.join("exports")
    }

    /// Makes a scratch folder.
    pub fn scratch(&self, id: Id) -> Result<Scratch> {
        let folder = self.scratch_folder().join(id.to_string());
        // A sweep must not see the folder between its birth and its lock.
        let _table = Lock::shared(&self.scratch_folder())?;
        Ok(Scratch { _lock: Lock::shared(&folder)?, folder })
    }

    pub(super) fn sweep_scratch(&self) -> Result<()> {
        let _table = Lock::exclusive(&self.scratch_folder())?;
        for folder in disk::children(&self.scratch_folder())? {
            if let Some(_ownerless) = Lock::try_exclusive(&folder)? {
                clear(&folder)?;
            }
        }
        Ok(())
    }

    /// Records that this home wrote the archive.
    pub fn record_export(&self, archive: Fingerprint) -> Result<()> {
        let folder = self.exports_folder();
        let file = folder.join(format!("{archive}.json"));
        let staged = Staged::new(&self.home, file, &ExportRecord(archive))?;
        let _table = Lock::exclusive(&folder)?;
        staged.publish()?;
        disk::sync(&folder)
    }

    /// Whether this home wrote the archive.
    pub fn has_exported(&self, archive: Fingerprint) -> Result<bool> {
        let record = disk::read(&self.exports_folder().join(format!("{archive}.json")))?;
        Ok(record == Some(ExportRecord(archive)))
    }
}
