//! The verbs that only look: `ls`, `inspect` and `logs`.

use clap::Args;
use sandbox_core::spec::SandboxName;
use sandbox_core::{Client, Result, SandboxInfo};
use serde_json::Value;

use super::announce::state;
use super::flags::split_pair;
use crate::streams::forward;
use crate::ui::table;
use crate::{Ui, report};

/// List the sandboxes, running or not
#[derive(Debug, Args)]
#[command(
    visible_alias = "ps",
    alias = "list",
    after_help = "Example:\n  sandkeep ls --label team=search --json"
)]
pub(crate) struct Ls {
    /// Only those with this label
    #[arg(short, long, value_name = "KEY[=VALUE]")]
    label: Vec<String>,
    /// Only their names
    #[arg(short, long)]
    quiet: bool,
    /// Accepted for habit's sake: all are always listed
    #[arg(short, long, hide = true)]
    all: bool,
}

impl Ls {
    pub(crate) async fn run(self, keep: &Client, ui: &Ui) -> Result<u8> {
        let labels: Vec<_> = self.label.iter().map(|label| split_pair(label)).collect();
        let listing = keep.list_labelled(&labels).await?;
        let row = |info: &SandboxInfo| {
            [
                info.name.to_string(),
                info.backend.clone(),
                state(info),
                info.config.image.to_string(),
                report::texts(&info.ports).join(", "),
            ]
        };
        let text = match self.quiet {
            true => {
                listing.items.iter().map(|info| info.name.as_str()).collect::<Vec<_>>().join("\n")
            }
            false => {
                table(["NAME", "BACKEND", "STATE", "IMAGE", "PORTS"], listing.items.iter().map(row))
            }
        };
        ui.report(&listing.items.iter().map(report::summary).collect::<Value>(), text)?;
        Ok(ui.errors(&listing.problems))
    }
}

/// Show a sandbox's state and spec, as JSON
#[derive(Debug, Args)]
#[command(after_help = "Example:\n  sandkeep inspect db | jq '.ports[0].host'")]
pub(crate) struct Inspect {
    /// The sandbox
    name: SandboxName,
}

impl Inspect {
    pub(crate) async fn run(self, keep: &Client, ui: &Ui) -> Result<u8> {
        let details = report::details(&keep.get(&self.name).await?.inspect().await?);
        ui.print(format_args!("{details:#}")).map(|()| 0)
    }
}

/// Show what a sandbox's workload has printed
#[derive(Debug, Args)]
#[command(after_help = "Example:\n  sandkeep logs -f db")]
pub(crate) struct Logs {
    /// The sandbox
    name: SandboxName,
    /// Go on until the workload ends
    #[arg(short, long)]
    follow: bool,
}

impl Logs {
    pub(crate) async fn run(self, keep: &Client, ui: &Ui) -> Result<u8> {
        ui.refuse_json("`logs`")?;
        let sandbox = keep.get(&self.name).await?;
        let mut logs =
            if self.follow { sandbox.follow_logs().await } else { sandbox.logs().await }?;
        forward(async || logs.next().await).await.map(|_| 0)
    }
}
