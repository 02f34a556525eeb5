//! rightsize's archive manifests and registry entries, as its Rust and Node libraries write them.

use std::collections::BTreeMap;
use std::fmt::Display;

use jiff::Timestamp;
use sandbox_spec::{Argv, Config, Signal, SpecError, Workload};
use serde::Deserialize;

use super::{ArchiveError, Manifest};
use crate::{FormatError, Scope, format};

pub(super) const MANIFEST: &str = "checkpoint.json";

/// Where rightsize keeps its commits.
const REPOSITORY: &str = "rightsize/checkpoint";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Record {
    rightsize_archive: Option<u64>,
    name: Option<String>,
    r#ref: String,
    backend: Backend,
    created_iso: Timestamp,
    spec: Spec,
    /// Node's place for [`Spec::captured_cmdline`].
    captured_command: Option<Vec<String>>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Backend {
    Docker,
    Microsandbox,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Spec {
    env: BTreeMap<String, String>,
    command: Option<Vec<String>>,
    exposed_ports: Vec<u16>,
    #[serde(default)]
    exposed_udp_ports: Vec<u16>,
    memory_limit_mb: Option<u64>,
    captured_cmdline: Option<Vec<String>>,
}

/// A checkpoint in rightsize's registry, whose state its backend still holds.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct RightsizeEntry {
    /// What it says of the checkpoint.
    pub manifest: Manifest,
    /// One of rightsize's own image tags, or the absolute path of an msb snapshot.
    pub reference: String,
}

impl RightsizeEntry {
    /// Reads `<cache>/checkpoints/<name>.json`. An archive's manifest is refused, ref and all.
    pub fn decode(bytes: &[u8]) -> Result<Self, ArchiveError> {
        let record = Record::parse(bytes)?;
        if record.rightsize_archive.is_some() {
            return Err(damaged("it was taken out of an archive; import the archive itself"));
        }
        let reference = record.r#ref.clone();
        let is_its_own = match record.backend {
            Backend::Docker => reference
                .strip_prefix(REPOSITORY)
                .and_then(|rest| rest.strip_prefix(':'))
                .is_some_and(|tag| tag.parse::<sandbox_spec::CheckpointName>().is_ok()),
            Backend::Microsandbox => reference.starts_with('/'),
        };
        if !is_its_own {
            return Err(damaged(format!("{reference:.80?} is not a ref that rightsize makes")));
        }
        Ok(Self { manifest: record.into_manifest()?, reference })
    }
}

/// Reads an archive's `checkpoint.json`. Its ref goes no further than here.
pub(super) fn manifest(bytes: &[u8]) -> Result<Manifest, ArchiveError> {
    let record = Record::parse(bytes)?;
    match record.rightsize_archive {
        Some(_) => record.into_manifest(),
        None => Err(damaged("it has no `rightsizeArchive`")),
    }
}

impl Record {
    fn parse(bytes: &[u8]) -> Result<Self, ArchiveError> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Header {
            rightsize_archive: Option<u32>,
        }

        match format::parse::<Header>(bytes)?.rightsize_archive {
            None | Some(1) => Ok(format::parse(bytes)?),
            Some(0) => Err(damaged("there is no format 0")),
            Some(newer) => Err(FormatError::Newer(newer).into()),
        }
    }

    fn into_manifest(self) -> Result<Manifest, ArchiveError> {
        let config = self.spec.config().map_err(damaged)?;
        let (backend, workload) = match self.backend {
            // The commit holds the entrypoint and the command that the container had.
            Backend::Docker => ("docker", None),
            Backend::Microsandbox => {
                let candidates =
                    [self.spec.command, self.spec.captured_cmdline, self.captured_command];
                let words = candidates.into_iter().flatten().find(|words| !words.is_empty());
                let argv = Argv::new(words.ok_or(ArchiveError::NoCommand)?).map_err(damaged)?;
                ("msb", Some(Workload::new(argv, Signal::terminate())))
            }
        };
        Ok(Manifest {
            name: self.name.map(|name| name.parse()).transpose().map_err(damaged)?,
            created: self.created_iso,
            source: "rightsize".parse().map_err(damaged)?,
            backend: backend.to_owned(),
            config,
            workload,
            scope: Scope::Disk,
            volumes: Vec::new(),
            volumes_in_image: Vec::new(),
        })
    }
}

impl Spec {
    fn config(&self) -> Result<Config, SpecError> {
        let mut config = Config::new(REPOSITORY.parse()?);
        self.env.iter().try_for_each(|(key, value)| config.env.set(key, value))?;
        config.command =
            self.command.as_ref().filter(|words| !words.is_empty()).map(Argv::new).transpose()?;
        let tcp = self.exposed_ports.iter().map(|port| format!("{port}/tcp").parse());
        let udp = self.exposed_udp_ports.iter().map(|port| format!("{port}/udp").parse());
        config.ports = tcp.chain(udp).collect::<Result<_, _>>()?;
        config.limits.memory =
            self.memory_limit_mb.map(|mib| format!("{mib}M").parse()).transpose()?;
        config.check().map(|()| config)
    }
}

fn damaged(cause: impl Display) -> ArchiveError {
    format::damaged(cause).into()
}
