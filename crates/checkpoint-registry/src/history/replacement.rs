//! Whether a new checkpoint may take the name of an old one.

use sandbox_spec::{CheckpointName, SandboxName};

use super::{Kind, Revision};
use crate::Id;

/// What a new checkpoint may replace. None replaces a part of a stack's checkpoint, and only
/// `Any` replaces a pinned one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Replace {
    /// Only a checkpoint of this sandbox.
    Own(Id),
    /// Only an earlier import: for a name that came out of a file.
    Import,
    /// Any but the checkpoint of a sandbox that exists, unless that is this one.
    Unclaimed(Option<Id>),
    /// Whichever has the name.
    Any,
}

/// Why a checkpoint keeps its name.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum NameInUse {
    /// It is another sandbox's, or was.
    #[error("the checkpoint {0} exists, and was taken from the sandbox {1}")]
    Taken(CheckpointName, SandboxName),
    /// It came from a file or a registry.
    #[error("the checkpoint {0} exists, and was imported")]
    Imported(CheckpointName),
    /// It is pinned.
    #[error("the checkpoint {0} exists, and is pinned")]
    Pinned(CheckpointName),
    /// The other parts would be useless without it.
    #[error("the checkpoint {0} is a part of a stack's checkpoint; choose another name")]
    Part(CheckpointName),
}

impl Replace {
    /// Refuses to replace `old`, unless this allows it.
    pub fn check(self, old: &Revision) -> Result<(), NameInUse> {
        match old.kind {
            Kind::Part => Err(NameInUse::Part(old.checkpoint.name.clone())),
            _ => self.check_with_its_set(old),
        }
    }

    /// The same, for a checkpoint that goes together with all others of its stack's checkpoint.
    pub fn check_with_its_set(self, old: &Revision) -> Result<(), NameInUse> {
        let name = old.checkpoint.name.clone();
        let is_allowed = match self {
            Self::Any => return Ok(()),
            _ if old.is_pinned => return Err(NameInUse::Pinned(name)),
            Self::Own(sandbox) => old.taken_from == Some(sandbox),
            Self::Import => old.kind == Kind::Imported,
            Self::Unclaimed(sandbox) => !old.source_exists || old.taken_from == sandbox,
        };
        match old.kind {
            _ if is_allowed => Ok(()),
            Kind::Imported => Err(NameInUse::Imported(name)),
            _ => Err(NameInUse::Taken(name, old.checkpoint.source.clone())),
        }
    }
}
