//! A stretch of a file, such as one member of a tar.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use sandbox_error::Error;

/// For `map_err`: names the file in an error that has to stay an [`io::Error`].
pub fn naming(path: &Path) -> impl Fn(io::Error) -> io::Error {
    move |cause| io::Error::other(Error::at(path)(cause))
}

/// Some of a file's bytes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FilePart {
    /// The file.
    pub path: PathBuf,
    /// Where they start.
    pub start: u64,
    /// How many there are.
    pub length: u64,
}

impl FilePart {
    /// All of a file, as long as it is now.
    pub fn whole(path: PathBuf) -> io::Result<Self> {
        let length = path.metadata().map_err(naming(&path))?.len();
        Ok(Self { path, start: 0, length })
    }

    /// Reads them from their start.
    pub fn open(&self) -> io::Result<io::Take<File>> {
        let mut file = File::open(&self.path).map_err(naming(&self.path))?;
        file.seek(SeekFrom::Start(self.start)).map_err(naming(&self.path))?;
        Ok(file.take(self.length))
    }
}
