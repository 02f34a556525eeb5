//! The record that a home wrote an archive, whose host bindings are therefore its own.

use serde::{Deserialize, Serialize};

use super::Fingerprint;
use crate::FormatError;
use crate::format::{FORMAT_VERSION, Stored, Text, from_json, to_json};

/// The SHA-256 of the whole archive.
#[derive(PartialEq)]
pub(crate) struct ExportRecord(pub(crate) Fingerprint);

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct StoredExport {
    format: u32,
    sha256: Text<Fingerprint>,
}

impl Stored for ExportRecord {
    fn encode(&self) -> Result<Vec<u8>, FormatError> {
        to_json(&StoredExport { format: FORMAT_VERSION, sha256: Text(self.0) })
    }

    fn decode(bytes: &[u8]) -> Result<Self, FormatError> {
        from_json(bytes).map(|stored: StoredExport| Self(stored.sha256.0))
    }
}
