//! `sandkeep checkpoint`.

use clap::Subcommand;
use sandbox_core::spec::{CheckpointName, SandboxName};
use sandbox_core::{Capture, Client, Result};
use serde_json::{Value, json};

use crate::ui::table;
use crate::{Ui, report};

/// Save sandboxes, and look after what was saved
#[derive(Debug, Subcommand)]
pub(crate) enum Checkpoint {
    /// Save a sandbox, which keeps running, and print the checkpoint's name
    #[command(after_help = "Example:\n  sandkeep checkpoint create db seeded")]
    Create {
        /// The sandbox
        sandbox: SandboxName,
        /// Replaces any checkpoint of this name [default: a made-up one]
        name: Option<CheckpointName>,
        /// Save its memory and processes too (msb)
        #[arg(long)]
        full: bool,
    },
    /// List this namespace's checkpoints
    #[command(after_help = "Example:\n  SANDKEEP_NAMESPACE=shop sandkeep checkpoint ls")]
    Ls,
    /// Remove checkpoints; an absent one is no failure
    #[command(after_help = "Example:\n  sandkeep checkpoint rm seeded")]
    Rm {
        /// The checkpoints
        #[arg(required = true, value_name = "NAME")]
        names: Vec<CheckpointName>,
    },
}

impl Checkpoint {
    pub(crate) async fn run(self, keep: &Client, ui: &Ui) -> Result<u8> {
        match self {
            Self::Create { sandbox, name, full } => {
                let capture = if full { Capture::full() } else { Capture::disk() };
                let capture =
                    name.iter().fold(capture, |capture, name| capture.named(name.as_str()));
                let saved = keep.get(&sandbox).await?.checkpoint_with(capture).await?;
                ui.note(format_args!(
                    "took a {} checkpoint of {sandbox} on {}",
                    report::scope_name(&saved),
                    saved.location.backend
                ));
                ui.report(&report::checkpoint(&saved), &saved.name).map(|()| 0)
            }
            Self::Ls => list(keep, ui).await,
            Self::Rm { names } => remove(keep, ui, &names).await,
        }
    }
}

async fn list(keep: &Client, ui: &Ui) -> Result<u8> {
    let listing = keep.checkpoints().await?;
    let rows = listing.items.iter().map(|saved| {
        let (backend, scope) =
            (saved.location.backend.clone(), report::scope_name(saved).to_owned());
        [
            saved.name.to_string(),
            backend,
            scope,
            saved.source.to_string(),
            saved.config.image.to_string(),
            format!("{:.0}", saved.created),
        ]
    });
    let text = table(["NAME", "BACKEND", "SCOPE", "SOURCE", "IMAGE", "CREATED"], rows);
    ui.report(&listing.items.iter().map(report::checkpoint).collect::<Value>(), text)?;
    Ok(ui.errors(&listing.problems))
}

async fn remove(keep: &Client, ui: &Ui, names: &[CheckpointName]) -> Result<u8> {
    let (mut results, mut lines, mut errors) = (Vec::new(), Vec::new(), Vec::new());
    for name in names {
        match keep.remove_checkpoint(name).await {
            Ok(removed) => {
                results.push(json!({ "name": name.as_str(), "removed": removed }));
                lines.push(if removed {
                    format!("removed {name}")
                } else {
                    format!("there was no checkpoint {name}")
                });
            }
            Err(error) => errors.push(error),
        }
    }
    ui.report(&results, lines.join("\n"))?;
    Ok(ui.errors(&errors))
}
