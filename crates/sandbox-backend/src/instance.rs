//! A sandbox as a backend sees it, with the notes that are kept about it.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use checkpoint_registry::SandboxRecord;
use host_system::files::{persist, sync};
use sandbox_spec::{Secret, SecretValue};

use crate::{Error, ImageInfo, Result, SecretValues, TerminalSize, if_present};

const TERMINAL_SIZE: &str = "terminal-size";

/// A sandbox, as a backend sees it.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Instance {
    /// Its name, id, spec and workload.
    pub record: SandboxRecord,
    /// A private folder on the caller's machine, for the backend's notes about it.
    pub folder: PathBuf,
    secrets: SecretValues,
}

impl Instance {
    /// The note that marks a freeze as made by a checkpoint, which must undo it, and not by the user.
    pub const FROZEN: &str = "frozen";

    /// A sandbox from its parts.
    pub fn new(record: SandboxRecord, folder: impl Into<PathBuf>) -> Self {
        Self { record, folder: folder.into(), secrets: SecretValues::default() }
    }

    /// The same, with the values that the caller handed over.
    #[must_use]
    pub fn with_secrets(self, secrets: SecretValues) -> Self {
        Self { secrets, ..self }
    }

    /// The value that a boot is to use for one of its spec's secrets.
    pub fn secret_value(&self, secret: &Secret) -> Result<SecretValue> {
        self.secrets.get(secret)
    }

    /// Fills in the workload, and what else the spec leaves to the image.
    pub fn adopt_image(&mut self, image: &ImageInfo) -> Result<()> {
        image.complete(&mut self.record.config);
        self.record.workload = image.workload(&self.record.config)?;
        Ok(())
    }

    /// Whether a checkpoint holds it frozen.
    pub fn is_frozen(&self) -> Result<bool> {
        self.has_note(Self::FROZEN)
    }

    /// A note in the folder, if there is one. A note that cannot be read is an error.
    pub fn note(&self, name: &str) -> Result<Option<Vec<u8>>> {
        let path = self.folder.join(name);
        if_present(std::fs::read(&path)).map_err(Error::at(&path))
    }

    /// Whether the folder has this note.
    pub fn has_note(&self, name: &str) -> Result<bool> {
        let path = self.folder.join(name);
        path.try_exists().map_err(Error::at(&path))
    }

    /// Replaces a note, and returns once it is on the disk.
    pub fn write_note(&self, name: &str, bytes: &[u8]) -> Result<()> {
        self.replace_note(name, bytes, sync)
    }

    /// Like [`Instance::write_note`], but a power cut may leave the note absent, empty or old.
    ///
    /// This is faster. Use it for what the backend can be asked again, or what a reboot makes void.
    pub fn write_unsynced_note(&self, name: &str, bytes: &[u8]) -> Result<()> {
        self.replace_note(name, bytes, |_| Ok(()))
    }

    fn replace_note(
        &self,
        name: &str,
        bytes: &[u8],
        sync: fn(&Path) -> io::Result<()>,
    ) -> Result<()> {
        let replace = || {
            let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
            file.write_all(bytes)?;
            sync(file.path())?;
            persist(file, &self.folder.join(name))?;
            sync(&self.folder)
        };
        replace().map_err(|cause| match cause.kind() {
            io::ErrorKind::NotFound => Error::removed(&self.record.name),
            _ => Error::at(&self.folder)(cause),
        })
    }

    /// The size that the workload's terminal starts with, if the caller gave one.
    pub fn terminal_size(&self) -> Option<TerminalSize> {
        let [columns, rows] = serde_json::from_slice(&self.note(TERMINAL_SIZE).ok()??).ok()?;
        Some(TerminalSize { columns, rows })
    }

    /// Keeps the size that the workload's terminal is to start with.
    pub fn note_terminal_size(&self, size: TerminalSize) -> Result<()> {
        let note = format!("[{},{}]", size.columns, size.rows);
        self.write_unsynced_note(TERMINAL_SIZE, note.as_bytes())
    }

    /// Deletes a note, if it is there, and returns once that is on the disk.
    pub fn remove_note(&self, name: &str) -> Result<()> {
        let removed = if_present(std::fs::remove_file(self.folder.join(name)));
        let synced = removed.and_then(|removed| match removed {
            Some(()) => if_present(sync(&self.folder)),
            None => Ok(None),
        });
        synced.map(drop).map_err(Error::at(&self.folder))
    }
}
