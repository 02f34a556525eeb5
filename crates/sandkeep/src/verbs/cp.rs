//! `sandkeep cp`.

use std::ffi::{OsStr, OsString};

use clap::Args;
use sandbox_core::spec::SandboxName;
use sandbox_core::{Client, Result};
use serde_json::json;

use crate::{Ui, exit, report};

/// Copy a file or folder into or out of a sandbox
#[derive(Debug, Args)]
#[command(
    after_help = "Examples:\n  sandkeep cp seed.sql db:/tmp/\n  sandkeep cp box:/work/out/. ./results"
)]
pub(crate) struct Cp {
    /// A host path or NAME:/path; with `/.` at its end, a folder's contents
    source: OsString,
    /// The other side; an existing folder gets the copy inside it
    destination: OsString,
}

impl Cp {
    pub(crate) async fn run(self, keep: &Client, ui: &Ui) -> Result<u8> {
        let (source, destination) =
            (self.source.to_string_lossy(), self.destination.to_string_lossy());
        ui.step(&format!("copying {source}"));
        let sandbox = match (guest_side(&self.source), guest_side(&self.destination)) {
            (Some((name, path)), None) => {
                let sandbox = keep.get(name).await?;
                sandbox.copy_out(path, &self.destination).await.map(|()| sandbox)?
            }
            (None, Some((name, path))) => {
                let sandbox = keep.get(name).await?;
                sandbox.copy_in(&self.source, path).await.map(|()| sandbox)?
            }
            _ => {
                ui.note(
                    "error: exactly one side must be NAME:/path, with an absolute path; \
                     start a host path that looks like that with ./",
                );
                return Ok(exit::USAGE);
            }
        };
        let sides = json!({ "source": source, "destination": destination });
        ui.report(&report::about(&sandbox, sides), "").map(|()| 0)
    }
}

fn guest_side(side: &OsStr) -> Option<(SandboxName, &str)> {
    let (name, path) = side.to_str()?.split_once(':')?;
    Some((name.parse().ok()?, path)).filter(|_| path.starts_with('/'))
}
