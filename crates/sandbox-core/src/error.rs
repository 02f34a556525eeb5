//! The one error type, and the kinds to branch on.

use std::error::Error as StdError;
use std::fmt::{self, Display};
use std::io;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::path::Path;
use std::sync::Arc;

use checkpoint_registry::PlanError;
use checkpoint_registry::store::StoreError;
use sandbox_spec::SpecError;

/// A result whose error is this crate's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure. Its text names the cause and the way out; branch on [`Error::kind`].
#[derive(Clone)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    source: Option<Arc<dyn StdError + Send + Sync>>,
}

// The source is only ever read.
impl UnwindSafe for Error {}
impl RefUnwindSafe for Error {}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl StdError for Error {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        self.source.as_deref().map(|source| source as _)
    }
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
        Self { kind, message: message.into(), source: None }
    }

    /// An error with the text of `source`, which it keeps.
    pub fn of(kind: ErrorKind, source: impl StdError + Send + Sync + 'static) -> Self {
        Self::new(kind, source.to_string()).with_source(source)
    }

    /// Keeps what it was made from, for [`Error::find`] and [`StdError::source`].
    #[must_use]
    pub fn with_source(self, source: impl Into<Box<dyn StdError + Send + Sync>>) -> Self {
        Self { source: Some(source.into().into()), ..self }
    }

    /// The first of its sources that is a `T`, such as an [`io::Error`].
    pub fn find<T: StdError + 'static>(&self) -> Option<&T> {
        std::iter::successors(self.source(), |&error| error.source())
            .find_map(<dyn StdError>::downcast_ref)
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub(crate) fn context(self, context: impl Display) -> Self {
        Self { message: format!("{context}: {}", self.message), ..self }
    }

    pub(crate) fn noting(self, note: impl Display) -> Self {
        Self { message: format!("{}\n{note}", self.message), ..self }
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
        Self::of(if is_limit { ErrorKind::LimitExceeded } else { ErrorKind::Invalid }, cause)
    }
}

impl From<PlanError> for Error {
    fn from(cause: PlanError) -> Self {
        Self::of(ErrorKind::Invalid, cause)
    }
}

impl From<StoreError> for Error {
    fn from(cause: StoreError) -> Self {
        Self::of(ErrorKind::Store, cause)
    }
}

impl From<io::Error> for Error {
    /// An error of ours that travelled through a reader comes out as it went in.
    fn from(cause: io::Error) -> Self {
        cause.downcast().unwrap_or_else(|cause| Self::of(ErrorKind::Io, cause))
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
