//! A layer in gzip, in a file from which it can be sent.

use std::io::{self, BufWriter, Write};
use std::path::Path;

use flate2::Compression;
use flate2::write::GzEncoder;
use sandbox_error::{Error, Result};
use sandbox_io::FilePart;
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

use crate::Blob;
use crate::blob::digest_of;

/// The same bytes give the same digest, so they go to a registry only once.
#[derive(Debug)]
pub struct Packed {
    /// The digest of the bytes before they were compressed.
    pub diff_id: String,
    /// What a manifest calls it.
    pub blob: Blob,
    /// Where it is, until this value is dropped.
    pub part: FilePart,
    _spool: NamedTempFile,
}

impl Packed {
    /// Compresses what `write` writes, into a file in `scratch`. It blocks.
    pub fn new(
        media_type: &str,
        scratch: &Path,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<Self> {
        let pack = || {
            let spool = NamedTempFile::new_in(scratch)?;
            let file = Hashed(BufWriter::with_capacity(256 << 10, spool.reopen()?), Sha256::new());
            let mut plain = Hashed(GzEncoder::new(file, Compression::fast()), Sha256::new());
            write(&mut plain)?;
            let mut file = plain.0.finish()?;
            file.flush()?;
            let part = FilePart::whole(spool.path().to_owned())?;
            let blob = Blob::new(media_type, digest_of(file.1), part.length);
            Ok(Self { diff_id: digest_of(plain.1), blob, part, _spool: spool })
        };
        pack().map_err(Error::at(scratch))
    }
}

struct Hashed<W>(W, Sha256);

impl<W: Write> Write for Hashed<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes).inspect(|count| self.1.update(&bytes[..*count]))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
