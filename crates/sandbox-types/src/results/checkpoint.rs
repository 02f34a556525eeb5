//! The results of the `checkpoint` commands.

use checkpoint_registry::history::Revision;
use checkpoint_registry::jiff::Timestamp;
use checkpoint_registry::{Checkpoint, Scope};
use sandbox_spec::{CheckpointName, GuestPath, ImageRef, Namespace, SandboxName};

results! {
    /// What every result about a checkpoint starts with.
    struct CheckpointSummary {
        name: CheckpointName,
        namespace: Namespace,
        backend: String,
        scope: &'static str,
        source: SandboxName,
        image: ImageRef,
        created: Timestamp,
        net: &'static str,
        volumes: Vec<GuestPath>,
    }

    /// `checkpoint ls`, for one checkpoint.
    struct Listed {
        #[serde(flatten)]
        checkpoint: CheckpointSummary,
        parent: Option<CheckpointName>,
        message: Option<String>,
        bytes: Option<u64>,
        kind: &'static str,
        pinned: bool,
    }

    /// `checkpoint export`. The file's keys are null for a `create` that wrote none.
    struct Exported {
        #[serde(flatten)]
        checkpoint: CheckpointSummary,
        file: Option<String>,
        bytes: Option<u64>,
        sha256: Option<String>,
    }

    /// `checkpoint create`.
    struct Created {
        #[serde(flatten)]
        saved: Exported,
        notes: Vec<String>,
        removed: Vec<CheckpointName>,
        replaced: Option<Replaced>,
    }

    /// `checkpoint import` and `pull`.
    struct Imported {
        #[serde(flatten)]
        checkpoint: CheckpointSummary,
        notes: Vec<String>,
        replaced: Option<Replaced>,
    }

    /// The older checkpoint whose name a new one took.
    struct Replaced {
        source: SandboxName,
        created: Timestamp,
    }

    /// `checkpoint push`.
    struct Pushed {
        #[serde(flatten)]
        checkpoint: CheckpointSummary,
        reference: String,
        digest: String,
        form: &'static str,
        bytes: u64,
        sent_bytes: u64,
    }

    /// `checkpoint rm`, for one name.
    struct CheckpointRemoved {
        name: CheckpointName,
        backend: Option<String>,
        removed: bool,
    }
}

impl From<&Checkpoint> for CheckpointSummary {
    fn from(saved: &Checkpoint) -> Self {
        Self {
            name: saved.name.clone(),
            namespace: saved.namespace.clone(),
            backend: saved.location.backend.clone(),
            scope: if saved.artifact.scope == Scope::Disk { "disk" } else { "full" },
            source: saved.source.clone(),
            image: saved.config.image.clone(),
            created: saved.created,
            net: saved.config.policy.name(),
            volumes: saved.artifact.volumes.clone(),
        }
    }
}

impl From<&Revision> for Listed {
    fn from(revision: &Revision) -> Self {
        Self {
            checkpoint: (&revision.checkpoint).into(),
            parent: revision.parent.clone(),
            message: revision.message.clone(),
            bytes: revision.bytes,
            kind: revision.kind.as_str(),
            pinned: revision.is_pinned,
        }
    }
}

impl From<&Checkpoint> for Replaced {
    fn from(old: &Checkpoint) -> Self {
        Self { source: old.source.clone(), created: old.created }
    }
}
