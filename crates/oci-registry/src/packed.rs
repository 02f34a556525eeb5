//! A layer in gzip, in a file from which it can be sent.

use std::io::{self, BufWriter, Write};
use std::path::Path;

use flate2::Compression;
use flate2::write::GzEncoder;
use image_layers::Hashing;
use sandbox_error::{Error, Result};
use sandbox_io::FilePart;
use tempfile::NamedTempFile;

use crate::Blob;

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
            let file = Hashing::new(BufWriter::with_capacity(256 << 10, spool.reopen()?));
            let mut plain = Hashing::new(GzEncoder::new(file, Compression::fast()));
            write(&mut plain)?;
            let (encoder, plain) = plain.finish();
            let (mut file, packed) = encoder.finish()?.finish();
            file.flush()?;
            let part = FilePart::whole(spool.path().to_owned())?;
            let blob = Blob::new(media_type, packed.digest, packed.size);
            Ok(Self { diff_id: plain.digest, blob, part, _spool: spool })
        };
        pack().map_err(Error::at(scratch))
    }
}
