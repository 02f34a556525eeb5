//! The stored forms of a checkpoint's annotation and of a sandbox's lineage.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    FORMAT_VERSION, FormatError, Stored, Text, format_of, from_json, texts, to_json, value, values,
};
use crate::Id;
use crate::history::{Annotation, Kind, Lineage};

#[derive(Serialize, Deserialize)]
#[serde(remote = "Kind", rename_all = "snake_case")]
enum StoredKind {
    Saved,
    Undo,
    Imported,
    Part,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct StoredAnnotation {
    format: u32,
    #[serde(with = "StoredKind")]
    kind: Kind,
    taken_from: Option<Text<Id>>,
    ancestors: Vec<Text<Id>>,
    message: Option<String>,
    temporary: bool,
    pinned: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Format2Annotation {
    format: u32,
    ancestors: Vec<Text<Id>>,
    message: Option<String>,
    /// The sandbox of a temporary checkpoint.
    owner: Option<Text<Id>>,
    imported: bool,
}

impl From<Format2Annotation> for StoredAnnotation {
    fn from(old: Format2Annotation) -> Self {
        let Format2Annotation { format, ancestors, message, owner, imported } = old;
        let kind = match &message {
            _ if imported => Kind::Imported,
            // Only its message marked an undo checkpoint.
            Some(text) if text.starts_with("before the rollback to ") => Kind::Undo,
            _ => Kind::Saved,
        };
        let temporary = owner.is_some();
        Self { format, kind, taken_from: owner, ancestors, message, temporary, pinned: false }
    }
}

impl Stored for Annotation {
    fn encode(&self) -> Result<Vec<u8>, FormatError> {
        to_json(&StoredAnnotation {
            format: FORMAT_VERSION,
            kind: self.kind,
            taken_from: self.taken_from.map(Text),
            ancestors: texts(&self.ancestors),
            message: self.message.clone(),
            temporary: self.is_temporary,
            pinned: self.is_pinned,
        })
    }

    fn decode(bytes: &[u8]) -> Result<Self, FormatError> {
        let stored: StoredAnnotation = match format_of(bytes)? {
            ..=2 => from_json::<Format2Annotation>(bytes)?.into(),
            _ => from_json(bytes)?,
        };
        Ok(Self {
            kind: stored.kind,
            taken_from: stored.taken_from.map(value),
            ancestors: values(stored.ancestors),
            message: stored.message,
            is_temporary: stored.temporary,
            is_pinned: stored.pinned,
        })
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct StoredLineage {
    format: u32,
    ancestors: Vec<Text<Id>>,
    passed: Vec<(Option<Text<Id>>, Timestamp)>,
    owns_checkpoints: bool,
}

impl Stored for Lineage {
    fn encode(&self) -> Result<Vec<u8>, FormatError> {
        to_json(&StoredLineage {
            format: FORMAT_VERSION,
            ancestors: texts(&self.ancestors),
            passed: self.passed.iter().map(|(state, time)| (state.map(Text), *time)).collect(),
            owns_checkpoints: self.owns_checkpoints,
        })
    }

    fn decode(bytes: &[u8]) -> Result<Self, FormatError> {
        let StoredLineage { ancestors, passed, owns_checkpoints, .. } = from_json(bytes)?;
        let passed = passed.into_iter().map(|(state, time)| (state.map(value), time)).collect();
        Ok(Self { ancestors: values(ancestors), passed, owns_checkpoints })
    }
}
