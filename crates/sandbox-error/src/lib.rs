#![doc = include_str!("../README.md")]

mod conversions;

use std::error::Error as StdError;
use std::fmt::{self, Display};
use std::io;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::path::Path;
use std::sync::Arc;

use checkpoint_registry::archive::{MissingGrants, Need};
use egress_probe::Report;
use sandbox_types::{Advice, ErrorInfo, Message};
pub use sandbox_types::{ErrorKind, Remedy};

/// A result whose error is this crate's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure. Its text names the cause and the way out; branch on [`Error::kind`].
#[derive(Clone)]
pub struct Error {
    kind: ErrorKind,
    message: Message,
    source: Option<Arc<dyn StdError + Send + Sync>>,
}

// The source is only ever read.
impl UnwindSafe for Error {}
impl RefUnwindSafe for Error {}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.message.fmt(f)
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

impl Error {
    /// An error for a backend or a provider of your own to return.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: Message::default().append(message), source: None }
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

    /// What msb said, classified, if this is a failure of msb.
    #[cfg(feature = "msb")]
    pub fn msb_failure(&self) -> Option<&msb_classify::Failure> {
        self.find()
    }

    /// The check that failed a start, if the kind is [`ErrorKind::NotFiltered`].
    pub fn egress_report(&self) -> Option<&Report> {
        self.message.advice().find_map(|advice| match advice {
            Advice::Egress(report) => Some(report),
            _ => None,
        })
    }

    /// The grants that an archive needs and lacks. There are none unless the kind is [`ErrorKind::NotGranted`].
    pub fn missing_grants(&self) -> &[Need] {
        self.find::<MissingGrants>().map_or(&[], |source| &source.needs)
    }

    /// The library call that its text recommends, so that a program can word that advice its own way.
    pub fn remedy(&self) -> Option<&Remedy> {
        self.message.remedy()
    }

    /// Its text, whose advice a program can word its own way.
    pub fn message(&self) -> &Message {
        &self.message
    }

    /// The error as plain data, which serde can write.
    pub fn info(&self) -> ErrorInfo {
        ErrorInfo::new(self.kind, self.to_string(), self.remedy().cloned())
    }

    /// Ends the text with the way out.
    #[must_use]
    pub fn advising(self, remedy: Remedy) -> Self {
        let separator = if remedy == Remedy::Grant { "\n" } else { "; " };
        Self { message: self.message.append(separator).advise(Advice::Remedy(remedy)), ..self }
    }

    /// Starts the text with what was being done.
    #[must_use]
    pub fn context(self, context: impl Display) -> Self {
        Self { message: self.message.prepend(format!("{context}: ")), ..self }
    }

    /// Adds a line to the text.
    #[must_use]
    pub fn noting(self, note: impl Display) -> Self {
        Self { message: self.message.append(format!("\n{note}")), ..self }
    }

    /// For `map_err`: names the host file that a call failed on.
    pub fn at(path: &Path) -> impl Fn(io::Error) -> Self {
        move |cause| Self::from(cause).context(path.display())
    }

    /// The sandbox `name` is stopped.
    pub fn not_running(name: impl Display) -> Self {
        Self::new(
            ErrorKind::NotRunning,
            format!("the sandbox {name} is not running; start it first"),
        )
    }

    /// The sandbox `name` is hibernating.
    pub fn hibernating(name: impl Display) -> Self {
        Self::new(
            ErrorKind::NotRunning,
            format!("the sandbox {name} is hibernating; wake it first"),
        )
    }

    /// The sandbox `name` is paused.
    pub fn paused(name: impl Display) -> Self {
        Self::new(
            ErrorKind::Paused,
            format!("the sandbox {name} is paused; try again once it has been resumed"),
        )
    }

    /// The sandbox `name` has been removed, with its record.
    pub fn removed(name: impl Display) -> Self {
        Self::new(ErrorKind::NotFound, format!("the sandbox {name} has been removed"))
    }

    /// The sandbox `name` had to be filtered, and `report` does not say that it is.
    pub fn not_filtered(name: impl Display, report: Report) -> Self {
        let message = Message::default()
            .append(format!("{name} must be filtered before its workload starts, but is "))
            .advise(Advice::Egress(report));
        Self { kind: ErrorKind::NotFiltered, message, source: None }
    }

    /// The sandbox `name` is recorded, and the backend no longer has it.
    pub fn gone(name: impl Display) -> Self {
        Self::new(
            ErrorKind::NotFound,
            format!("the sandbox {name} no longer exists; remove it to free its name"),
        )
    }
}

/// Treats an error of one kind as the absence of a result.
pub fn unless<T>(kind: ErrorKind, result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.kind == kind => Ok(None),
        result => result.map(Some),
    }
}

/// Treats a missing file as the absence of a result.
pub fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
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
