//! An error as plain data.

mod kind;
mod message;
mod remedy;

pub use kind::ErrorKind;
pub use message::{Advice, Message};
pub use remedy::Remedy;
use serde::{Deserialize, Serialize};

/// An error without its sources, which can be printed or sent to another process.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ErrorInfo {
    /// What went wrong.
    pub kind: ErrorKind,
    /// The cause and the fix, for people.
    pub message: String,
    /// The fix that the message recommends, for programs.
    pub remedy: Option<Remedy>,
}

impl ErrorInfo {
    /// An error from its parts.
    pub fn new(kind: ErrorKind, message: impl Into<String>, remedy: Option<Remedy>) -> Self {
        Self { kind, message: message.into(), remedy }
    }
}
