//! A checkpoint as one file, and what a file from elsewhere may ask of the host.
//!
//! An archive is a plain tar of `manifest.json`, [`ARTIFACT`], a tar for each volume, and
//! `SHA256SUMS`. The functions here stream between the readers and writers that they are handed.

mod checksums;
mod confine;
#[cfg(feature = "store")]
pub(crate) mod export_record;
mod grants;
mod manifest;
mod public;
mod read;
mod rightsize;
mod stored_manifest;
mod write;

use std::io;

pub use checksums::Fingerprint;
pub use confine::confine;
pub use grants::{Grant, Grants, MissingGrants, Need, needs};
pub use manifest::Manifest;
pub use read::{Contents, Dialect, read};
pub use rightsize::RightsizeEntry;
pub use write::write;

use crate::FormatError;

/// The member that holds the backend's own export of the state.
pub const ARTIFACT: &str = "artifact";

/// The most members that an archive may have.
pub const MEMBER_LIMIT: usize = 1024;

const MANIFEST: &str = "manifest.json";
const CHECKSUMS: &str = "SHA256SUMS";

/// Why an archive could not be read or written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ArchiveError {
    /// It is some other kind of file.
    #[error("it is not a checkpoint's archive")]
    NotAnArchive,
    /// It ends too soon.
    #[error("it is truncated; copy or export it again")]
    Truncated,
    /// A member is a link, leads elsewhere, is repeated, or is not one that an archive has.
    #[error("its member {name:.80?} {problem}; export it again")]
    #[non_exhaustive]
    Member {
        /// The member.
        name: String,
        /// What is wrong with it.
        problem: &'static str,
    },
    /// It has over [`MEMBER_LIMIT`] members.
    #[error("it is over the limit of {MEMBER_LIMIT} members")]
    TooManyMembers,
    /// Its manifest is damaged, too large, or from a later release.
    #[error("its manifest cannot be used: {0}")]
    Manifest(#[from] FormatError),
    /// rightsize recorded nothing to run, and msb would restore an idle guest.
    #[error(
        "rightsize recorded no command for it, so it would restore idle; \
         take the checkpoint again from a container that has a command"
    )]
    NoCommand,
    /// A reader or a writer failed.
    #[error(transparent)]
    Io(#[from] io::Error),
}

fn refused(name: &str, problem: &'static str) -> ArchiveError {
    ArchiveError::Member { name: name.to_owned(), problem }
}
