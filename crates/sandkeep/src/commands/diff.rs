//! `sandkeep diff`.

use clap::Args;
use sandbox_core::results::file_change;
use sandbox_core::spec::{CheckpointName, GuestPath, SandboxName};
use sandbox_core::{Client, Compare, Result};

use crate::ui::{Ui, join};

/// List the files that were added (A), changed (C) and deleted (D)
#[derive(Debug, Args)]
#[command(
    after_help = "Examples:\n  sandkeep diff agent\n  sandkeep diff agent turn-1 --path /work"
)]
pub(crate) struct Diff {
    /// The sandbox
    name: SandboxName,
    /// What to compare it with [default: its start]
    checkpoint: Option<CheckpointName>,
    /// Only what is at or below this path
    #[arg(long, value_name = "GUEST")]
    path: Option<GuestPath>,
    /// Continue even if files of the workdir are in a mount, and so are not compared
    #[arg(long)]
    skip_mounts: bool,
}

impl Diff {
    pub(crate) async fn run(self, client: &Client, ui: &Ui) -> Result<u8> {
        let sandbox = client.get(&self.name).await?;
        let mut compare = match &self.checkpoint {
            Some(name) => Compare::with(&client.checkpoint(name).await?),
            None => Compare::with_start(),
        };
        if let Some(path) = &self.path {
            compare = compare.within(path.as_str());
        }
        if self.skip_mounts {
            compare = compare.skip_mounts();
        }
        let diff = sandbox.diff(compare).await?;
        ui.notes(&diff.notes);
        let changes = Vec::from_iter(diff.changes.iter().map(file_change));
        ui.report(&changes, join(&diff.changes, "\n")).map(|()| 0)
    }
}
