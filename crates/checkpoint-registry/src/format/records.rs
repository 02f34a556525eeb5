//! The stored forms of checkpoints, artifacts and sandboxes.

use jiff::Timestamp;
use sandbox_spec::{
    Argv, CheckpointName, GuestPath, Namespace, Port, SandboxName, Signal, Workload,
};
use serde::{Deserialize, Serialize};

use super::config::StoredConfig;
use super::{
    FORMAT_VERSION, FormatError, Stored, Text, damaged, from_json, texts, to_json, value, values,
};
use crate::{
    Artifact, ArtifactRecord, Checkpoint, Companion, Evidence, Hibernation, Id, Location, Process,
    SandboxRecord, Scope,
};

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct StoredCheckpoint {
    format: u32,
    namespace: Text<Namespace>,
    name: Text<CheckpointName>,
    created: Timestamp,
    source: Text<SandboxName>,
    backend: String,
    endpoint: String,
    spec: StoredConfig,
    workload: StoredWorkload,
    artifact: StoredArtifact,
}

impl Stored for Checkpoint {
    fn encode(&self) -> Result<Vec<u8>, FormatError> {
        let spec = StoredConfig::of(&self.config)?;
        to_json(&StoredCheckpoint {
            format: FORMAT_VERSION,
            namespace: Text(self.namespace.clone()),
            name: Text(self.name.clone()),
            created: self.created,
            source: Text(self.source.clone()),
            backend: self.location.backend.clone(),
            endpoint: self.location.endpoint.clone(),
            spec,
            workload: StoredWorkload::of(&self.workload),
            artifact: StoredArtifact::of(&self.artifact),
        })
    }

    fn decode(bytes: &[u8]) -> Result<Self, FormatError> {
        let stored: StoredCheckpoint = from_json(bytes)?;
        Ok(Self {
            namespace: stored.namespace.0,
            name: stored.name.0,
            created: stored.created,
            source: stored.source.0,
            location: Location::new(stored.backend, stored.endpoint),
            config: stored.spec.into_config().map_err(damaged)?,
            workload: stored.workload.into_workload()?,
            artifact: stored.artifact.into_artifact(),
        })
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct StoredSandbox {
    format: u32,
    id: Text<Id>,
    name: Text<SandboxName>,
    backend: String,
    endpoint: String,
    created: Timestamp,
    detached: bool,
    spec: StoredConfig,
    workload: StoredWorkload,
    ports: Vec<Text<Port>>,
    origin: Option<Text<Id>>,
    hibernation: Option<StoredHibernation>,
    /// Each is its kind and its name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    companions: Vec<(String, String)>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    rivals: Vec<Text<Id>>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum StoredHibernation {
    Saved(StoredArtifact),
    Stopped(String),
}

impl Stored for SandboxRecord {
    fn encode(&self) -> Result<Vec<u8>, FormatError> {
        let spec = StoredConfig::of(&self.config)?;
        to_json(&StoredSandbox {
            format: FORMAT_VERSION,
            id: Text(self.id),
            name: Text(self.name.clone()),
            backend: self.location.backend.clone(),
            endpoint: self.location.endpoint.clone(),
            created: self.created,
            detached: self.detached,
            spec,
            workload: StoredWorkload::of(&self.workload),
            ports: texts(&self.ports),
            origin: self.origin.map(Text),
            rivals: texts(&self.rivals),
            companions: self
                .companions
                .iter()
                .map(|it| (it.kind.clone(), it.name.clone()))
                .collect(),
            hibernation: self.hibernation.as_ref().map(|hibernation| match hibernation {
                Hibernation::Saved(artifact) => {
                    StoredHibernation::Saved(StoredArtifact::of(artifact))
                }
                Hibernation::Stopped(reason) => StoredHibernation::Stopped(reason.clone()),
            }),
        })
    }

    fn decode(bytes: &[u8]) -> Result<Self, FormatError> {
        let stored: StoredSandbox = from_json(bytes)?;
        Ok(Self {
            id: stored.id.0,
            name: stored.name.0,
            location: Location::new(stored.backend, stored.endpoint),
            created: stored.created,
            detached: stored.detached,
            config: stored.spec.into_config().map_err(damaged)?,
            workload: stored.workload.into_workload()?,
            ports: values(stored.ports),
            origin: stored.origin.map(value),
            rivals: values(stored.rivals),
            companions: stored
                .companions
                .into_iter()
                .map(|(kind, name)| Companion { kind, name })
                .collect(),
            hibernation: stored.hibernation.map(|hibernation| match hibernation {
                StoredHibernation::Saved(artifact) => Hibernation::Saved(artifact.into_artifact()),
                StoredHibernation::Stopped(reason) => Hibernation::Stopped(reason),
            }),
        })
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct StoredArtifactRecord {
    format: u32,
    id: Text<Id>,
    backend: String,
    endpoint: String,
    checkpoint: Option<(Text<Namespace>, Text<CheckpointName>)>,
}

impl Stored for ArtifactRecord {
    fn encode(&self) -> Result<Vec<u8>, FormatError> {
        to_json(&StoredArtifactRecord {
            format: FORMAT_VERSION,
            id: Text(self.id),
            backend: self.location.backend.clone(),
            endpoint: self.location.endpoint.clone(),
            checkpoint: self
                .checkpoint
                .clone()
                .map(|(namespace, name)| (Text(namespace), Text(name))),
        })
    }

    fn decode(bytes: &[u8]) -> Result<Self, FormatError> {
        let stored: StoredArtifactRecord = from_json(bytes)?;
        let checkpoint = stored.checkpoint.map(|(namespace, name)| (namespace.0, name.0));
        Ok(Self::new(stored.id.0, Location::new(stored.backend, stored.endpoint), checkpoint))
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct StoredWorkload {
    argv: Vec<String>,
    stop_signal: Text<Signal>,
}

impl StoredWorkload {
    pub(super) fn of(workload: &Workload) -> Self {
        Self {
            argv: workload.argv.words().to_vec(),
            stop_signal: Text(workload.stop_signal.clone()),
        }
    }

    pub(super) fn into_workload(self) -> Result<Workload, FormatError> {
        if self.argv.is_empty() {
            return Err(damaged("the workload has no command"));
        }
        Ok(Workload::new(Argv::new(self.argv).map_err(damaged)?, self.stop_signal.0))
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct StoredArtifact {
    id: Text<Id>,
    scope: StoredScope,
    volumes: Vec<Text<GuestPath>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    volumes_in_image: Vec<Text<GuestPath>>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(super) enum StoredScope {
    Disk,
    /// Each process is its pid and its start time.
    Full {
        marker: String,
        processes: Vec<(u32, u64)>,
    },
}

impl StoredArtifact {
    fn of(artifact: &Artifact) -> Self {
        let scope = StoredScope::of(&artifact.scope);
        Self {
            id: Text(artifact.id),
            scope,
            volumes: texts(&artifact.volumes),
            volumes_in_image: texts(&artifact.volumes_in_image),
        }
    }

    fn into_artifact(self) -> Artifact {
        Artifact {
            id: self.id.0,
            scope: self.scope.into_scope(),
            volumes: values(self.volumes),
            volumes_in_image: values(self.volumes_in_image),
        }
    }
}

impl StoredScope {
    pub(super) fn of(scope: &Scope) -> Self {
        match scope {
            Scope::Disk => Self::Disk,
            Scope::Full(Evidence { marker, processes }) => Self::Full {
                marker: marker.clone(),
                processes: processes.iter().map(|process| (process.pid, process.started)).collect(),
            },
        }
    }

    pub(super) fn into_scope(self) -> Scope {
        match self {
            Self::Disk => Scope::Disk,
            Self::Full { marker, processes } => {
                let processes =
                    processes.into_iter().map(|(pid, started)| Process::new(pid, started));
                Scope::Full(Evidence::new(marker, processes.collect()))
            }
        }
    }
}
