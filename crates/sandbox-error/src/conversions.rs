//! The errors of the pure crates, and of std, as an `Error`.

use std::io;

use checkpoint_registry::PlanError;
use checkpoint_registry::archive::{ArchiveError, MissingGrants};
use checkpoint_registry::history::NameInUse;
use checkpoint_registry::store::StoreError;
use egress_probe::{FirewallError, SettingsError};
use sandbox_spec::SpecError;
use sandbox_types::{Advice, Message};

use crate::{Error, ErrorKind, Remedy};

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
        match cause {
            StoreError::NameInUse(cause) => cause.into(),
            StoreError::Name { .. } => Self::of(ErrorKind::Invalid, cause),
            _ => Self::of(ErrorKind::Store, cause),
        }
    }
}

impl From<NameInUse> for Error {
    fn from(cause: NameInUse) -> Self {
        match cause {
            NameInUse::Part(_) => Self::of(ErrorKind::NameTaken, cause),
            _ => Self::of(ErrorKind::NameTaken, cause).advising(Remedy::Replace),
        }
    }
}

impl From<io::Error> for Error {
    /// An error of ours that travelled through a reader comes out as it went in.
    fn from(cause: io::Error) -> Self {
        cause.downcast().unwrap_or_else(|cause| Self::of(ErrorKind::Io, cause))
    }
}

impl From<ArchiveError> for Error {
    fn from(cause: ArchiveError) -> Self {
        use checkpoint_registry::FormatError::TooLarge;
        let kind = match cause {
            ArchiveError::Io(cause) => return cause.into(),
            ArchiveError::TooManyMembers | ArchiveError::Manifest(TooLarge) => {
                ErrorKind::LimitExceeded
            }
            ArchiveError::NotAnArchive => {
                return Self::of(ErrorKind::BadArchive, cause).advising(Remedy::Export);
            }
            ArchiveError::NoCommand => ErrorKind::Unsupported,
            _ => ErrorKind::BadArchive,
        };
        Self::of(kind, cause)
    }
}

impl From<MissingGrants> for Error {
    fn from(cause: MissingGrants) -> Self {
        let message = Message::default().advise(Advice::Grants(cause.clone()));
        let error = Self { kind: ErrorKind::NotGranted, message, source: None };
        error.with_source(cause).advising(Remedy::Grant)
    }
}

impl From<SettingsError> for Error {
    fn from(cause: SettingsError) -> Self {
        let is_limit = matches!(cause, SettingsError::TooMany { .. });
        let kind = if is_limit { ErrorKind::LimitExceeded } else { ErrorKind::Invalid };
        Self::of(kind, cause)
    }
}

impl From<FirewallError> for Error {
    fn from(cause: FirewallError) -> Self {
        Self::of(ErrorKind::Invalid, cause)
    }
}

#[cfg(feature = "relay")]
impl From<relay_mount::Error> for Error {
    fn from(cause: relay_mount::Error) -> Self {
        use relay_mount::{Error as Relay, SyncFailure};
        let kind = match cause {
            Relay::Invalid { .. }
            | Relay::Token
            | Relay::ForeignMirror(_)
            | Relay::Ambiguous(_) => ErrorKind::Invalid,
            Relay::Guest(_) | Relay::Binary(_) => ErrorKind::MissingTool,
            Relay::TooLarge(_) => ErrorKind::LimitExceeded,
            Relay::AlreadyRunning => ErrorKind::NameTaken,
            Relay::NotRunning | Relay::Replaced => ErrorKind::NotFound,
            Relay::Sync { failure: SyncFailure::Stalled | SyncFailure::Deadline, .. } => {
                ErrorKind::Timeout
            }
            Relay::Sync { .. } | Relay::Daemon(_) => ErrorKind::CommandFailed,
            _ => ErrorKind::Backend,
        };
        Self::of(kind, cause)
    }
}
