//! `sandkeep diff`.

use clap::Args;
use sandbox_core::spec::{CheckpointName, GuestPath, SandboxName};
use sandbox_core::{Change, Client, Compare, Result};
use serde_json::json;

use crate::{Ui, report};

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
    /// Go on even if files of the workdir are in a mount, and so are not compared
    #[arg(long)]
    skip_mounts: bool,
}

impl Diff {
    pub(crate) async fn run(self, keep: &Client, ui: &Ui) -> Result<u8> {
        let sandbox = keep.get(&self.name).await?;
        let mut compare = match &self.checkpoint {
            Some(name) => Compare::with(&keep.checkpoint(name).await?),
            None => Compare::with_start(),
        };
        if let Some(path) = &self.path {
            compare = compare.within(path.as_str());
        }
        if self.skip_mounts {
            compare = compare.skip_mounts();
        }
        let diff = sandbox.diff(compare).await?;
        diff.notes.iter().for_each(|note| ui.note(format_args!("note: {note}")));
        let as_json = |it: &Change| json!({ "path": it.path(), "change": it.kind().to_string() });
        let text = report::texts(&diff.changes).join("\n");
        ui.report(&diff.changes.iter().map(as_json).collect(), text).map(|()| 0)
    }
}
