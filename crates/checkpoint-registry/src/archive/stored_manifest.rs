//! The stored form of an archive's manifest.

use jiff::Timestamp;
use sandbox_spec::{CheckpointName, Config, GuestPath, PathStyle, SandboxName};
use serde::{Deserialize, Serialize};

use super::Manifest;
use crate::FormatError;
use crate::format::records::{StoredScope, StoredWorkload};
use crate::format::{FORMAT_VERSION, Stored, damaged, from_json, to_json};

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct StoredManifest {
    format: u32,
    name: Option<CheckpointName>,
    created: Timestamp,
    source: SandboxName,
    backend: String,
    #[serde(with = "crate::format::config")]
    spec: Config,
    workload: Option<StoredWorkload>,
    scope: StoredScope,
    volumes: Vec<GuestPath>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    volumes_in_image: Vec<GuestPath>,
}

impl Stored for Manifest {
    fn encode(&self) -> Result<Vec<u8>, FormatError> {
        to_json(&StoredManifest {
            format: FORMAT_VERSION,
            name: self.name.clone(),
            created: self.created,
            source: self.source.clone(),
            backend: self.backend.clone(),
            spec: self.config.clone(),
            workload: self.workload.as_ref().map(StoredWorkload::of),
            scope: StoredScope::of(&self.scope),
            volumes: self.volumes.clone(),
            volumes_in_image: self.volumes_in_image.clone(),
        })
    }

    fn decode(bytes: &[u8]) -> Result<Self, FormatError> {
        let stored: StoredManifest = from_json(bytes)?;
        let config = stored.spec;
        // What a relative path grants would depend on the folder that a restore runs in.
        // An archive may come from the other kind of system, and a restore can move its mounts.
        let is_absolute = |host: &str| {
            [PathStyle::Unix, PathStyle::Windows].iter().any(|style| style.is_absolute(host))
        };
        if let Some(mount) =
            config.mounts.iter().find(|it| !is_absolute(&it.host.to_string_lossy()))
        {
            return Err(damaged(format!("the mount source {:?} is not absolute", mount.host)));
        }
        if stored.backend.parse::<CheckpointName>().is_err() {
            return Err(damaged(format!("{:.40?} is not a backend's name", stored.backend)));
        }
        Ok(Self {
            name: stored.name,
            created: stored.created,
            source: stored.source,
            backend: stored.backend,
            config,
            workload: stored.workload.map(StoredWorkload::into_workload).transpose()?,
            scope: stored.scope.into_scope(),
            volumes: stored.volumes,
            volumes_in_image: stored.volumes_in_image,
        })
    }
}
