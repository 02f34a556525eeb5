//! `sandkeep rollback`.

use clap::Args;
use sandbox_core::spec::{CheckpointName, SandboxName};
use sandbox_core::{Client, Result, RolledBack};
use serde_json::json;

use super::announce::came_back;
use crate::{Ui, report};

/// Return a sandbox to a checkpoint in place, after saving its present state
#[derive(Debug, Args)]
#[command(after_help = "Example:\n  sandkeep rollback agent turn-1")]
pub(crate) struct Rollback {
    /// The sandbox, which keeps its name, ports, network policy and limits
    name: SandboxName,
    /// The checkpoint [default: the newest one that was asked of this sandbox]
    checkpoint: Option<CheckpointName>,
    /// Go back to the state that its last rollback left
    #[arg(long, conflicts_with = "checkpoint")]
    undo: bool,
    /// Go on even if files of the workdir are in a mount, and so cannot go back
    #[arg(long)]
    skip_mounts: bool,
}

impl Rollback {
    pub(crate) async fn run(self, keep: &Client, ui: &Ui) -> Result<u8> {
        let sandbox = keep.get(&self.name).await?;
        let target = match &self.checkpoint {
            Some(name) => sandbox_core::Rollback::to(&keep.checkpoint(name).await?),
            None if self.undo => sandbox_core::Rollback::undo(),
            None => sandbox_core::Rollback::to_newest(),
        };
        let target = if self.skip_mounts { target.skip_mounts() } else { target };
        let RolledBack { checkpoint: target, undo, outcome, notes, .. } =
            sandbox.rollback(target).await?;
        notes.iter().for_each(|note| ui.note(format_args!("note: {note}")));
        let (name, kept) = (&self.name, &undo.name);
        ui.note(format_args!("`sandkeep rollback {name} --undo` undoes this, from {kept}"));
        let (result, line) = came_back("rolled back", &sandbox, Some(outcome)).await?;
        let more = json!({ "checkpoint": target.name.as_str(), "undo": undo.name.as_str(), "notes": notes });
        ui.report(&report::merged(result, more), format_args!("{line} from {}", target.name))
            .map(|()| 0)
    }
}
