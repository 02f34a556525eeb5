//! The replies of `--format json`.
//!
//! Only the keys that appear in these types are read, so msb may add, drop or retype any other.

mod config;
mod policy;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};

pub use config::{Config, Lifecycle, Mount, MountOptions, Network, Port, Resources, Runtime};
pub use policy::{Action, Destination, Direction, Policy, PortRange, Rule};

use crate::text::BOM;

const REPLY_LIMIT: usize = 16 << 20;

/// A reply that is not JSON, is over 16 MiB, or lacks something that is needed from it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("cannot read the reply of `msb {command}`: {reason}; check that this msb is a 0.7 release")]
pub struct ReplyError {
    command: &'static str,
    reason: String,
}

/// Reads `msb ls --format json`.
pub fn sandboxes(stdout: &str) -> Result<Vec<Sandbox>, ReplyError> {
    parse("ls", stdout)
}

/// Reads `msb status NAME --format json`.
pub fn status(stdout: &str) -> Result<Sandbox, ReplyError> {
    parse("status", stdout)
}

/// Reads `msb inspect NAME --format json`.
pub fn inspect(stdout: &str) -> Result<Inspection, ReplyError> {
    parse("inspect", stdout)
}

/// Reads `msb image inspect REFERENCE --format json`.
pub fn image(stdout: &str) -> Result<Image, ReplyError> {
    parse("image inspect", stdout)
}

/// Reads `msb snapshot ls --format json`.
pub fn snapshots(stdout: &str) -> Result<Vec<Snapshot>, ReplyError> {
    parse("snapshot ls", stdout)
}

/// Reads `msb snapshot head GROUP --format json`.
pub fn head(stdout: &str) -> Result<Head, ReplyError> {
    parse("snapshot head", stdout)
}

fn parse<T: DeserializeOwned>(command: &'static str, stdout: &str) -> Result<T, ReplyError> {
    if stdout.len() > REPLY_LIMIT {
        return Err(ReplyError { command, reason: "it is over the limit of 16 MiB".into() });
    }
    serde_json::from_str(stdout.trim_start_matches(BOM))
        .map_err(|error| ReplyError { command, reason: error.to_string() })
}

/// msb writes `null` where an image or sandbox has no such list.
fn null_as_default<'de, D, T>(deserializer: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de> + Default,
{
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

/// A sandbox as `ls` and `status` show it.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub struct Sandbox {
    /// Its name.
    pub name: String,
    /// Its state.
    pub status: Status,
}

/// The state of a sandbox.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub enum Status {
    /// Recorded, but never booted.
    Created,
    /// Booting.
    Starting,
    /// Up, and accepting commands.
    Running,
    /// Finishing its commands before it stops.
    Draining,
    /// Frozen in memory.
    Paused,
    /// Shut down. A failed boot leaves this state too.
    Stopped,
    /// Its process died.
    Crashed,
    /// A state that a later msb added.
    #[serde(other)]
    Unknown,
}

/// A sandbox as `inspect` shows it.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub struct Inspection {
    /// Its name.
    pub name: String,
    /// Its state.
    pub status: Status,
    /// What its next boot will use.
    pub config: Config,
    /// What it is running with, if it is running.
    pub active_config: Option<Config>,
}

impl Inspection {
    /// The configuration in force: the running one, or else the stored one.
    pub fn effective(&self) -> &Config {
        self.active_config.as_ref().unwrap_or(&self.config)
    }
}

/// A snapshot as `snapshot ls` shows it.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub struct Snapshot {
    /// Its id, which starts with `snap_`.
    #[serde(rename = "snapshot_id")]
    pub id: String,
    /// Its name within its group.
    pub name: Option<String>,
    /// Its group.
    pub group: Option<String>,
    /// The id of the snapshot that it descends from.
    #[serde(rename = "parent_digest")]
    pub parent: Option<String>,
    /// `disk` or `full`.
    pub scope: String,
    /// The image that it rests on.
    #[serde(rename = "image_ref")]
    pub image: String,
    /// Its folder.
    pub artifact_path: Option<String>,
}

/// A group and its head.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub struct Head {
    /// The group's name.
    pub group: String,
    /// The head's id.
    pub head: String,
}

/// An image in msb's cache.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub struct Image {
    /// The digest of its manifest.
    pub digest: String,
    /// How it asks to be run.
    #[serde(default, deserialize_with = "null_as_default")]
    pub config: ImageConfig,
}

/// How an image asks to be run.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ImageConfig {
    /// `ENTRYPOINT`, empty when it has none.
    #[serde(deserialize_with = "null_as_default")]
    pub entrypoint: Vec<String>,
    /// `CMD`, empty when it has none.
    #[serde(deserialize_with = "null_as_default")]
    pub cmd: Vec<String>,
    /// `ENV`, as `KEY=VALUE` items.
    #[serde(deserialize_with = "null_as_default")]
    pub env: Vec<String>,
    /// `USER`.
    pub user: Option<String>,
    /// `WORKDIR`.
    pub working_dir: Option<String>,
    /// `STOPSIGNAL`.
    pub stop_signal: Option<String>,
}
