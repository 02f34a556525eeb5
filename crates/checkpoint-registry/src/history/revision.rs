//! A checkpoint, with what its home knows of it.

use jiff::Timestamp;
use sandbox_spec::CheckpointName;

use crate::{Checkpoint, Id, SandboxRecord};

/// How a checkpoint came to be.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kind {
    /// Someone asked for it.
    #[default]
    Saved,
    /// A rollback took it, of the state that it left.
    Undo,
    /// It came from a file or a registry, so its source only shares a name with a sandbox here.
    Imported,
    /// It is one of several that were taken at one moment, such as a stack's.
    Part,
}

impl Kind {
    /// A stable name, such as `undo`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Saved => "saved",
            Self::Undo => "undo",
            Self::Imported => "imported",
            Self::Part => "part",
        }
    }

    pub(super) fn is_history(self) -> bool {
        matches!(self, Self::Saved | Self::Undo)
    }
}

/// What a home stores about a checkpoint beside its entry. It does not travel with the checkpoint.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Annotation {
    /// How it came to be.
    pub kind: Kind,
    /// The sandbox that it was taken from. Formats 1 and 2 recorded that only for a temporary one.
    pub taken_from: Option<Id>,
    /// The artifacts that it descends from, nearest first.
    pub ancestors: Vec<Id>,
    /// What its maker said of it.
    pub message: Option<String>,
    /// Whether it is removed with its sandbox.
    pub is_temporary: bool,
    /// Whether only a command that names it may remove it.
    pub is_pinned: bool,
}

/// A checkpoint, and its place among the others.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Revision {
    /// The checkpoint.
    pub checkpoint: Checkpoint,
    /// How it came to be.
    pub kind: Kind,
    /// The id of the sandbox that it was taken from, if that is known.
    pub taken_from: Option<Id>,
    /// Whether that sandbox still exists.
    pub source_exists: bool,
    /// The nearest one that still exists, of those that its sandbox was saved as or brought back from.
    pub parent: Option<CheckpointName>,
    /// The artifacts that it descends from, nearest first.
    pub ancestors: Vec<Id>,
    /// What its maker said of it.
    pub message: Option<String>,
    /// Its size, with the layers that it shares with others, if its backend was asked and could tell.
    pub bytes: Option<u64>,
    /// Whether it is removed with its sandbox.
    pub is_temporary: bool,
    /// Whether only a command that names it may remove it.
    pub is_pinned: bool,
}

impl Revision {
    /// `namesake` is the sandbox that has the name of the checkpoint's source now.
    pub fn new(
        checkpoint: Checkpoint,
        noted: Annotation,
        namesake: Option<&SandboxRecord>,
    ) -> Self {
        let Annotation { mut kind, mut taken_from, ancestors, message, is_temporary, is_pinned } =
            noted;
        // Formats 1 and 2 leave both to be inferred.
        if taken_from.is_none() && kind != Kind::Imported {
            taken_from = namesake.filter(|it| it.created <= checkpoint.created).map(|it| it.id);
            kind = if is_named_as_part(&checkpoint) { Kind::Part } else { kind };
        }
        Self {
            source_exists: namesake.is_some_and(|it| Some(it.id) == taken_from),
            checkpoint,
            kind,
            taken_from,
            parent: None,
            ancestors,
            message,
            bytes: None,
            is_temporary,
            is_pinned,
        }
    }

    /// Whether it was to go with a sandbox that is gone.
    pub fn is_orphan(&self) -> bool {
        self.is_temporary && !self.is_pinned && !self.source_exists
    }

    /// Whether a prune of all that is older than `cutoff` removes it.
    pub fn has_expired(&self, cutoff: Timestamp) -> bool {
        !self.is_pinned && self.checkpoint.created < cutoff
    }
}

/// A stack's part has the stack's label, and is named `NAME.ID.SERVICE` with 8 hex digits.
fn is_named_as_part(checkpoint: &Checkpoint) -> bool {
    let words: Vec<_> = checkpoint.name.as_str().split('.').collect();
    let is_id = |word: &str| word.len() == 8 && word.bytes().all(|it| it.is_ascii_hexdigit());
    checkpoint.config.labels.get("sandkeep-stack").is_some()
        && words.windows(3).any(|three| is_id(three[1]))
}
