//! A checkpoint as an archive describes it.

use jiff::Timestamp;
use sandbox_spec::{
    Argv, CheckpointName, Config, GuestPath, Namespace, SandboxName, Signal, Workload,
};

use super::ARTIFACT;
use crate::{Artifact, Checkpoint, Id, Location, Scope};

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
    /// The volumes that were captured.
    pub volumes: Vec<GuestPath>,
    /// Those of them whose files are in the image. Each of the others has a member of its own.
    pub volumes_in_image: Vec<GuestPath>,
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
            volumes_in_image: checkpoint.artifact.volumes_in_image.clone(),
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
            artifact: self.artifact(id),
        }
    }

    fn artifact(&self, id: Id) -> Artifact {
        let (volumes, volumes_in_image) = (self.volumes.clone(), self.volumes_in_image.clone());
        Artifact { id, scope: self.scope.clone(), volumes, volumes_in_image }
    }

    /// The members that hold the volumes which are not in the image, in the order of
    /// [`Manifest::volumes`].
    pub fn volume_members(&self) -> impl Iterator<Item = String> + use<> {
        self.artifact(0.into()).volume_files().map(|(_, file)| file).collect::<Vec<_>>().into_iter()
    }

    pub(super) fn payload(&self) -> impl Iterator<Item = String> + use<> {
        [ARTIFACT.to_owned()].into_iter().chain(self.volume_members())
    }
}
