//! What a sandbox is doing, and how it ended.

use jiff::Timestamp;
use sandbox_backend::abilities::GatewayState;
use sandbox_spec::{Config, Port, SandboxName, Workload};

use super::SandboxHandle;
use crate::home::check_host;
use crate::{Result, State};

/// The exit code of a process that died of SIGKILL.
const KILLED: i32 = 137;

/// A sandbox, as it was when it was asked.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct SandboxInfo {
    /// Its name.
    pub name: SandboxName,
    /// The name of its backend.
    pub backend: String,
    /// What it is doing.
    pub state: State,
    /// When it was made.
    pub created: Timestamp,
    /// Whether it outlives the process that made it.
    pub detached: bool,
    /// Its spec.
    pub config: Config,
    /// What it runs.
    pub workload: Workload,
    /// Its published ports, with the host ports that they got.
    pub ports: Vec<Port>,
    /// Whether those are open only while a handle, or `sandkeep forward`, holds them open.
    pub ports_are_forwarded: bool,
    /// Its gateway's state, if it has one.
    pub gateway: Option<GatewayState>,
}

impl SandboxHandle {
    /// The first setting in which it is not what `asked` would start, such as `variables`.
    pub async fn differs_from(&self, asked: &Config) -> Result<Option<&'static str>> {
        let (own, mut asked) = (&self.reload().await?.record.config, check_host(asked)?);
        match self.backend.image(&own.image).await? {
            Some(image) => image.complete(&mut asked),
            None => {
                asked.user = asked.user.or(own.user.clone());
                asked.workdir = asked.workdir.or(own.workdir.clone());
            }
        }
        Ok(own.first_difference(&asked))
    }

    /// Says so if a lack of memory did, or may, explain the workload's exit with `code`.
    pub async fn memory_note(&self, code: i32) -> Option<String> {
        let instance = self.instance();
        let is_seen = match self.backend.extras().diagnostics.filter(|_| code != 0) {
            Some(diagnostics) => diagnostics.ran_out_of_memory(&instance).await.unwrap_or(false),
            None => false,
        };
        match (instance.record.config.limits.memory, is_seen) {
            (Some(limit), true) => {
                Some(format!("a process was killed at the memory limit of {limit}; allow more"))
            }
            (None, true) => Some("a process was killed because the host ran out of memory".into()),
            // msb does not say why, and Docker can learn of it too late.
            (Some(limit), false) if code == KILLED => {
                Some(format!("the workload was killed, perhaps at the memory limit of {limit}"))
            }
            _ => None,
        }
    }
}
