//! A checkpoint as one file, and what a file from elsewhere may ask of the host.
//!
//! An archive is a plain tar of `manifest.json`, [`ARTIFACT`], a tar for each volume, and
//! `SHA256SUMS`. The functions here stream between the readers and writers that they are handed.

mod checksums;
mod grants;
mod read;
mod rightsize;
mod write;

use std::io;

pub use checksums::Fingerprint;
pub use grants::{Grant, Grants, Need, needs};
use jiff::Timestamp;
pub use read::{Contents, Dialect, read};
pub use rightsize::RightsizeEntry;
use sandbox_spec::{
    Argv, CheckpointName, Config, GuestPath, Namespace, SandboxName, Signal, Workload,
};
pub use write::write;

use crate::{Artifact, Checkpoint, FormatError, Id, Location, Scope};

/// The member that holds the backend's own export of the state.
pub const ARTIFACT: &str = "artifact";

/// The most members that an archive may have.
pub const MEMBER_LIMIT: usize = 1024;

const MANIFEST: &str = "manifest.json";
const CHECKSUMS: &str = "SHA256SUMS";

/// What an archive says of its checkpoint. It names no artifact, so none can be followed.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Manifest {
    /// The checkpoint's name, if it had one.
    pub name: Option<CheckpointName>,
    /// When it was taken.
    pub created: Timestamp,
    /// The sandbox that it was taken from.
    pub source: SandboxName,
    /// The kind of backend that can restore it.
    pub backend: String,
    /// The sandbox's spec.
    pub config: Config,
    /// What runs after a cold boot, or `None` if that depends on the image's defaults.
    pub workload: Option<Workload>,
    /// How much was captured.
    pub scope: Scope,
    /// Volumes that were captured apart from the root file system.
    pub volumes: Vec<GuestPath>,
}

impl Manifest {
    /// The manifest of a checkpoint, without what means something only on this machine.
    pub fn of(checkpoint: &Checkpoint) -> Self {
        let mut config = checkpoint.config.clone();
        config.copies.clear();
        Self {
            name: Some(checkpoint.name.clone()),
            created: checkpoint.created,
            source: checkpoint.source.clone(),
            backend: checkpoint.location.backend.clone(),
            config,
            workload: Some(checkpoint.workload.clone()),
            scope: checkpoint.artifact.scope.clone(),
            volumes: checkpoint.artifact.volumes.clone(),
        }
    }

    /// The checkpoint that it describes, as the artifact `id` and named after that.
    ///
    /// If the manifest has no workload, the caller fills that in.
    pub fn checkpoint(
        &self,
        namespace: Namespace,
        location: Location,
        id: Id,
        now: Timestamp,
    ) -> Checkpoint {
        let unresolved = || Workload::new(Argv::default(), Signal::terminate());
        Checkpoint {
            namespace,
            name: format!("imported-{id}").parse().expect("hex digits fit a name"),
            // One from the future would stay the newest, and never be pruned.
            created: self.created.min(now),
            source: self.source.clone(),
            location,
            config: self.config.clone(),
            workload: self.workload.clone().unwrap_or_else(unresolved),
            artifact: Artifact::new(id, self.scope.clone(), self.volumes.clone()),
        }
    }

    /// The members that hold the volumes, in the order of [`Manifest::volumes`].
    pub fn volume_members(&self) -> impl Iterator<Item = String> + use<> {
        (0..self.volumes.len()).map(|index| format!("volume-{index}.tar"))
    }

    fn payload(&self) -> impl Iterator<Item = String> + use<> {
        [ARTIFACT.to_owned()].into_iter().chain(self.volume_members())
    }
}

/// Says that a home wrote an archive, whose host bindings are therefore its own.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct ExportRecord {
    /// The SHA-256 of the whole file.
    pub archive: Fingerprint,
}

impl ExportRecord {
    /// The record of that archive.
    pub fn new(archive: Fingerprint) -> Self {
        Self { archive }
    }
}

/// Why an archive could not be read or written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ArchiveError {
    /// It is some other kind of file.
    #[error("it is not a checkpoint's archive; `sandkeep checkpoint export` writes one")]
    NotAnArchive,
    /// It ends too soon.
    #[error("it is truncated; copy or export it again")]
    Truncated,
    /// A member is a link, leads elsewhere, is repeated, or is not one that an archive has.
    #[error("its member {name:.80?} {problem}; export it again")]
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
