//! The one error type, and the kinds to branch on.

use std::fmt::{self, Display};
use std::io;
use std::path::Path;

use checkpoint_registry::PlanError;
use checkpoint_registry::store::StoreError;
use sandbox_spec::SpecError;

/// A result whose error is this crate's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure. Its text names the cause and the way out; branch on [`Error::kind`].
#[derive(Clone, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

/// This is what `unwrap` and a failing `main` print, so it keeps the message's lines.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {}", self.kind, self.message)
    }
}

/// What went wrong.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A value is malformed, or options conflict.
    Invalid,
    /// The backend cannot do this. Nothing was changed.
    Unsupported,
    /// The backend is not installed, too old, unreachable or unable to boot.
    Unavailable,
    /// There is no such sandbox, checkpoint, port or guest file.
    NotFound,
    /// A sandbox of that name exists.
    NameTaken,
    /// The sandbox is stopped or hibernating.
    NotRunning,
    /// The sandbox is paused.
    Paused,
    /// The image is not there, and may not or cannot be pulled.
    ImageMissing,
    /// A host file, socket or variable that the sandbox needs is gone.
    HostResourceMissing,
    /// The checkpoint's state is gone.
    ArtifactMissing,
    /// The checkpoint belongs to another backend.
    WrongBackend,
    /// A host port is in use.
    PortInUse,
    /// The image lacks a program that is needed.
    MissingTool,
    /// The backend could not find the workload's program. On msb such a workload exits with 127.
    WorkloadMissing,
    /// The sandbox did not become ready.
    NotReady,
    /// An on-boot command failed.
    OnBootFailed,
    /// The closure that fills a seed failed.
    SeedFailed,
    /// A command in the guest failed.
    CommandFailed,
    /// A deadline passed.
    Timeout,
    /// An input or an output is past its limit.
    LimitExceeded,
    /// The guest showed signs of both a resume and a cold boot.
    EvidenceMismatch,
    /// An egress check that the spec requires did not say `filtered`.
    NotFiltered,
    /// An archive is damaged, or is not one.
    BadArchive,
    /// An archive asks for something that was not granted.
    NotGranted,
    /// The home folder cannot be used, or a record in it cannot be read.
    Store,
    /// A host file cannot be read or written.
    Io,
    /// The backend failed in another way.
    Backend,
}

impl Error {
    /// An error for a backend or a provider of your own to return.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub(crate) fn context(self, context: impl Display) -> Self {
        Self::new(self.kind, format!("{context}: {}", self.message))
    }

    pub(crate) fn noting(self, note: impl Display) -> Self {
        Self::new(self.kind, format!("{}\n{note}", self.message))
    }

    pub(crate) fn at(path: &Path) -> impl Fn(io::Error) -> Self {
        move |cause| Self::from(cause).context(path.display())
    }

    pub(crate) fn not_running(name: impl Display) -> Self {
        Self::new(
            ErrorKind::NotRunning,
            format!("the sandbox {name} is not running; start it first"),
        )
    }

    pub(crate) fn hibernating(name: impl Display) -> Self {
        Self::new(
            ErrorKind::NotRunning,
            format!("the sandbox {name} is hibernating; wake it first"),
        )
    }

    pub(crate) fn paused(name: impl Display) -> Self {
        Self::new(
            ErrorKind::Paused,
            format!("the sandbox {name} is paused; try again once it has been resumed"),
        )
    }

    pub(crate) fn gone(name: impl Display) -> Self {
        Self::new(
            ErrorKind::NotFound,
            format!("the sandbox {name} no longer exists; remove it to free its name"),
        )
    }
}

/// Treats an error of one kind as the absence of a result.
pub(crate) fn unless<T>(kind: ErrorKind, result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.kind == kind => Ok(None),
        result => result.map(Some),
    }
}

/// Treats a missing file as the absence of a result.
pub(crate) fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

impl From<SpecError> for Error {
    fn from(cause: SpecError) -> Self {
        let is_limit = matches!(cause, SpecError::TooLarge { .. } | SpecError::TooMany { .. });
        Self::new(
            if is_limit { ErrorKind::LimitExceeded } else { ErrorKind::Invalid },
            cause.to_string(),
        )
    }
}

impl From<PlanError> for Error {
    fn from(cause: PlanError) -> Self {
        Self::new(ErrorKind::Invalid, cause.to_string())
    }
}

impl From<StoreError> for Error {
    fn from(cause: StoreError) -> Self {
        Self::new(ErrorKind::Store, cause.to_string())
    }
}

impl From<io::Error> for Error {
    /// An error of ours that travelled through a reader comes out as it went in.
    fn from(cause: io::Error) -> Self {
        cause.downcast().unwrap_or_else(|cause| Self::new(ErrorKind::Io, cause.to_string()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unwrap_prints_the_message_with_its_lines() {
        let error = Error::new(ErrorKind::NotReady, "it exited").noting("  | \"why\"");
        assert_eq!(format!("{error:?}"), "NotReady: it exited\n  | \"why\"");
    }
}
