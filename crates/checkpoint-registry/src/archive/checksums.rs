//! SHA-256 of what passes through a stream, and the list that `sha256sum` reads.

use std::collections::BTreeMap;
use std::fmt;
use std::io::{self, Read, Write};
use std::str::FromStr;

use image_layers::Hashing;

use crate::FormatError;

/// A SHA-256. It is shown as 64 hex digits.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Fingerprint([u8; 32]);

impl fmt::Display for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|byte| write!(f, "{byte:02x}"))
    }
}

impl FromStr for Fingerprint {
    type Err = FormatError;

    fn from_str(text: &str) -> Result<Self, FormatError> {
        let byte = |at: usize| u8::from_str_radix(text.get(2 * at..2 * at + 2)?, 16).ok();
        let parsed = Self(std::array::from_fn(|at| byte(at).unwrap_or(0)));
        let malformed = || FormatError::Damaged("a SHA-256 is not 64 hex digits".to_owned());
        (parsed.to_string() == text).then_some(parsed).ok_or_else(malformed)
    }
}

/// A hashed stream that remembers how reading it ended.
pub(super) struct Hashed<T> {
    stream: Hashing<T>,
    /// A reader has said that it has no more.
    pub(super) has_ended: bool,
    /// The stream itself has failed, as opposed to whatever was parsing it.
    pub(super) has_failed: bool,
}

impl<T> Hashed<T> {
    pub(super) fn new(stream: T) -> Self {
        Self { stream: Hashing::new(stream), has_ended: false, has_failed: false }
    }

    pub(super) fn fingerprint(self) -> Fingerprint {
        Fingerprint(self.stream.sha256())
    }

    pub(super) fn length(&self) -> u64 {
        self.stream.size()
    }
}

impl<R: Read> Read for Hashed<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.stream.read(buffer).inspect_err(|_| self.has_failed = true)?;
        self.has_ended |= count == 0 && !buffer.is_empty();
        Ok(count)
    }
}

impl<W: Write> Write for Hashed<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.stream.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.stream.flush()
    }
}

pub(super) type Checksums = BTreeMap<String, Fingerprint>;

pub(super) fn list(checksums: &Checksums) -> String {
    checksums.iter().map(|(name, sum)| format!("{sum}  {name}\n")).collect()
}

pub(super) fn parse(list: &[u8]) -> Option<Checksums> {
    let entry = |line: &str| {
        let (sum, name) = line.split_once("  ")?;
        Some((name.to_owned(), sum.parse().ok()?))
    };
    str::from_utf8(list).ok()?.lines().map(entry).collect()
}
