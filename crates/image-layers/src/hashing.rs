//! The digest and size of what passes through a stream.

use std::io::{self, Read, Write};

use oci_spec::image::DigestAlgorithm;
use sha2::{Digest, Sha256};

/// Whether `text` is `sha256:` and 64 hex digits, the only kind of digest that is followed.
pub fn is_digest(text: &str) -> bool {
    text.parse().is_ok_and(|it: oci_spec::image::Digest| *it.algorithm() == DigestAlgorithm::Sha256)
}

/// The digest and size by which a manifest names some bytes.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Blob {
    /// `sha256:` and 64 hex digits.
    pub digest: String,
    /// The length in bytes.
    pub size: u64,
}

impl Blob {
    /// Reads `bytes` to their end.
    pub fn of(mut bytes: impl Read) -> io::Result<Self> {
        let mut sink = Hashing::new(io::sink());
        io::copy(&mut bytes, &mut sink)?;
        Ok(sink.finish().1)
    }

    /// Where an OCI layout keeps it.
    pub(crate) fn path(&self) -> String {
        blob_path(&self.digest)
    }
}

pub(crate) fn blob_path(digest: &str) -> String {
    format!("blobs/{}", digest.replace(':', "/"))
}

/// A reader or writer that hashes what passes through it.
#[derive(Debug, Clone)]
pub struct Hashing<T> {
    stream: T,
    hasher: Sha256,
    size: u64,
}

impl<T> Hashing<T> {
    /// Starts with nothing hashed.
    pub fn new(stream: T) -> Self {
        Self { stream, hasher: Sha256::new(), size: 0 }
    }

    /// How many bytes have passed so far.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// The SHA-256 of what has passed, as bytes.
    pub fn sha256(self) -> [u8; 32] {
        self.hasher.finalize().into()
    }

    /// The stream, and what has passed.
    pub fn finish(self) -> (T, Blob) {
        (
            self.stream,
            Blob { digest: format!("sha256:{:x}", self.hasher.finalize()), size: self.size },
        )
    }

    fn passed(&mut self, bytes: &[u8]) -> usize {
        self.hasher.update(bytes);
        self.size += bytes.len() as u64;
        bytes.len()
    }
}

impl<R: Read> Read for Hashing<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.stream.read(buffer)?;
        Ok(self.passed(&buffer[..count]))
    }
}

impl<W: Write> Write for Hashing<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = self.stream.write(bytes)?;
        Ok(self.passed(&bytes[..count]))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.stream.flush()
    }
}
