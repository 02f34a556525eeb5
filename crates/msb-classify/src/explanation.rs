//! A failure with its advice, as `sandkeep explain --json` prints it.

use serde::Serialize;

use crate::{Cause, Failure};

/// What a failure means, with the same keys for every cause.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Explanation {
    /// The cause's stable name.
    pub kind: &'static str,
    /// Whether another try may succeed.
    pub transient: bool,
    /// What to do.
    pub advice: String,
    /// What msb said.
    pub message: String,
    /// The guest paths that need a mount, or the snapshot that already exists.
    pub paths: Vec<String>,
    /// The head of a group, which msb would not remove.
    pub head: Option<String>,
    /// How a crashed boot ended.
    pub status: Option<String>,
}

impl From<&Failure> for Explanation {
    fn from(failure: &Failure) -> Self {
        let plain = Self {
            kind: failure.kind(),
            transient: failure.is_transient(),
            advice: failure.advice(),
            message: failure.to_string(),
            ..Self::default()
        };
        match failure.cause().clone() {
            Cause::MissingBindings { paths } => Self { paths, ..plain },
            Cause::SnapshotExists { path } => Self { paths: Vec::from_iter(path), ..plain },
            Cause::HeadRemoval { id, .. } => Self { head: Some(id), ..plain },
            Cause::BootCrash { status } => Self { status: Some(status), ..plain },
            _ => plain,
        }
    }
}
