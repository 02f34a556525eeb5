//! Private files, and counting the bytes that pass between them.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use sandbox_io::naming;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::{Reporter, Step};

const BUFFER: usize = 256 << 10;

/// A new file that only its owner can read, whose errors name it.
#[derive(Debug)]
pub struct PrivateFile {
    file: BufWriter<File>,
    path: PathBuf,
}

impl PrivateFile {
    /// Fails if there is a file at `path`.
    pub fn create(path: &Path) -> io::Result<Self> {
        Self::create_as(path, path)
    }

    /// For a temporary file, whose errors name the file that the user asked for.
    pub fn create_as(path: &Path, shown: &Path) -> io::Result<Self> {
        let file = host_system::files::create_private(path);
        let file = BufWriter::with_capacity(BUFFER, file.map_err(naming(shown))?);
        Ok(Self { file, path: shown.to_owned() })
    }

    /// Waits until it is on the disk.
    pub fn sync(&mut self) -> io::Result<()> {
        self.flush()?;
        self.file.get_ref().sync_all().map_err(naming(&self.path))
    }
}

impl Write for PrivateFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes).map_err(naming(&self.path))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush().map_err(naming(&self.path))
    }
}

/// Reports a step's progress in bytes, and ends its blocking reads once nobody waits for it.
#[derive(Debug)]
pub struct Meter {
    progress: Reporter,
    step: Step,
    total: Option<u64>,
    abandoned: CancellationToken,
}

impl Meter {
    /// The reads fail once the guard is dropped.
    pub fn new(progress: &Reporter, step: Step, total: Option<u64>) -> (Self, DropGuard) {
        let abandoned = CancellationToken::new();
        let guard = abandoned.clone().drop_guard();
        (Self { progress: progress.clone(), step, total, abandoned }, guard)
    }

    /// Counts what is read from `source`, on top of `done`.
    pub fn watch<R: Read>(&self, source: R, done: u64) -> impl BufRead {
        BufReader::with_capacity(BUFFER, Metered { source, meter: self, done })
    }
}

struct Metered<'a, R> {
    source: R,
    meter: &'a Meter,
    done: u64,
}

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Meter { progress, step, total, abandoned } = self.meter;
        if abandoned.is_cancelled() {
            return Err(io::Error::other("nobody is waiting for it"));
        }
        let count = self.source.read(buffer)?;
        self.done += count as u64;
        progress.bytes(step.clone(), self.done, *total);
        Ok(count)
    }
}
