//! Which checkpoint a command takes, replaces or removes.
//!
//! A history belongs to one sandbox, not to its name: a later sandbox of the same name starts
//! with none. Imports and the parts of a stack's checkpoint are in no history.

mod lineage;
mod replacement;
mod revision;

use std::num::NonZeroUsize;

use sandbox_spec::SandboxName;

pub use self::lineage::Lineage;
pub use self::replacement::{NameInUse, Replace};
pub use self::revision::{Annotation, Kind, Revision};
use crate::Id;

/// The checkpoints of one sandbox, oldest first.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct History(Vec<Revision>);

impl History {
    /// The history of the sandbox with this id.
    pub fn of(all: impl IntoIterator<Item = Revision>, sandbox: Id) -> Self {
        Self::select(all, |revision| revision.taken_from == Some(sandbox))
    }

    /// What the removed sandboxes of this name have left, for a name that no sandbox has now.
    pub fn left_by(all: impl IntoIterator<Item = Revision>, name: &SandboxName) -> Self {
        Self::select(all, |revision| revision.checkpoint.source == *name)
    }

    /// The history that `member` is in. It is empty if that is in none.
    pub fn around(all: impl IntoIterator<Item = Revision>, member: &Revision) -> Self {
        Self::select(all, |other| {
            member.kind.is_history()
                && other.taken_from == member.taken_from
                && other.checkpoint.source == member.checkpoint.source
        })
    }

    fn select(all: impl IntoIterator<Item = Revision>, is_own: impl Fn(&Revision) -> bool) -> Self {
        let mut own: Vec<_> =
            all.into_iter().filter(|it| it.kind.is_history() && is_own(it)).collect();
        own.sort_by_key(|revision| revision.checkpoint.created);
        Self(own)
    }

    /// Its checkpoints, oldest first.
    pub fn into_revisions(self) -> Vec<Revision> {
        self.0
    }

    /// The latest of this kind: `Saved` for a rollback that names none, and `Undo` to undo one.
    pub fn newest(&self, kind: Kind) -> Option<&Revision> {
        self.0.iter().rfind(|revision| revision.kind == kind)
    }

    /// What must go, newest first, so that `keep` saved and `keep` undo checkpoints are left.
    ///
    /// The one with the artifact `first` counts as the newest. Pinned ones stay, and do not count.
    pub fn surplus(&self, keep: NonZeroUsize, first: Id) -> Vec<&Revision> {
        let mut counted: Vec<_> = self.0.iter().rev().filter(|it| !it.is_pinned).collect();
        counted.sort_by_key(|revision| revision.checkpoint.artifact.id != first);
        let of_kind = |kind| counted.iter().copied().filter(move |it| it.kind == kind);
        [Kind::Saved, Kind::Undo].into_iter().flat_map(|it| of_kind(it).skip(keep.get())).collect()
    }
}
