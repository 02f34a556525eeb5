//! `sandkeep restore`.

use clap::Args;
use sandbox_core::spec::{Mount, Port, SandboxName};
use sandbox_core::{Client, RestoreOptions, Result};
use serde_json::json;

use super::flags::{EnvFlags, PolicyFlags};
use super::revive::came_back;
use crate::{Ui, report};

/// Make a new sandbox from a checkpoint, behind the same walls, and leave it running
#[derive(Debug, Args)]
#[command(after_help = "Example:\n  sandkeep restore seeded --name test-1")]
pub(crate) struct Restore {
    /// The checkpoint [default: the newest one taken from --name]
    #[arg(required_unless_present = "name")]
    checkpoint: Option<String>,
    /// The new sandbox's name [default: a made-up one]
    #[arg(long)]
    name: Option<SandboxName>,
    #[command(flatten)]
    env: EnvFlags,
    /// Replace the source of a recorded mount, or add a mount
    #[arg(short, long, value_name = "HOST:GUEST[:ro]")]
    volume: Vec<Mount>,
    /// Fix the host side of a port, or add one; the others get new host ports
    #[arg(short, long, value_name = "[[IP:]HOST:]GUEST[/udp]", help_heading = "Network")]
    publish: Vec<Port>,
    #[command(flatten)]
    policy: PolicyFlags,
}

impl Restore {
    pub(crate) async fn run(self, keep: &Client, ui: &Ui) -> Result<u8> {
        let checkpoint = match &self.checkpoint {
            Some(name) => keep.checkpoint(name).await?,
            None => {
                keep.newest_checkpoint(self.name.as_ref().map_or("", SandboxName::as_str)).await?
            }
        };
        let mut options = RestoreOptions::default();
        (options.env, options.policy) = (self.env.resolve()?, self.policy.resolve()?);
        (options.name, options.mounts, options.ports) = (self.name, self.volume, self.publish);

        let mut sandbox = keep.restore_with(&checkpoint, &options).await?;
        sandbox.detach().await?;
        let (result, line) = came_back("restored", &sandbox, sandbox.outcome()).await?;
        ui.report(&report::merged(result, json!({ "checkpoint": checkpoint.name.as_str() })), line)
            .map(|()| 0)
    }
}
