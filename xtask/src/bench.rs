//! Builds the workspace in `bench/`, and runs its benchmark where the backend is.

use std::num::NonZeroUsize;

use anyhow::{Context, Result};

use crate::cargo::{build, cargo};
use crate::process::CommandExt;
use crate::site::{Backend, Choice, Site, variable};

pub(crate) const MANIFEST: &str = "--manifest-path=bench/Cargo.toml";

/// The emulated machine reads the host's files slowly, so the program is copied to its own disk.
const COPY_AND_RUN: &str =
    r#"mkdir -p "$0" && cp "$1" "$0/bench" && shift && exec "$0/bench" "$@""#;

#[derive(clap::Args)]
pub(crate) struct Options {
    #[command(flatten)]
    choice: Choice,
    /// Measure only this row (may be repeated)
    #[arg(long, value_name = "ROW")]
    only: Vec<String>,
    /// Give every row this many rounds, in place of its own number
    #[arg(long, value_name = "N")]
    rounds: Option<NonZeroUsize>,
    /// Print JSON, with every sample
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(Options { choice, only, rounds, json }: &Options) -> Result<()> {
    let packages = ["--package=sandkeep-bench", "--package=sandkeep"];
    let built = build(cargo(["build", "--release", MANIFEST]).args(packages))?;
    let program = built.into_iter().find(|program| program.name == "sandkeep-bench");
    let program = program.context("the build made no benchmark")?.path;

    let site = match choice.backend.unwrap_or(Backend::Docker) {
        // One row sets firewall rules and needs the outside host.
        Backend::Docker => servers::build().and_then(|()| Site::lab(Backend::Docker))?,
        Backend::Msb => choice.site(Backend::Msb)?,
    };
    eprintln!("Using {site}.");

    let mut command = site.command(4 * 3600);
    command.args((site.backend == Backend::Msb).then(|| variable("MSB_PATH", site.client())));
    if site.is_emulated() {
        command.args(["sh", "-c", COPY_AND_RUN]).arg(site.scratch());
    }
    command
        .arg(program)
        .args(["--backend", site.backend.name()])
        .args(only.iter().map(|row| format!("--only={row}")))
        .args(rounds.map(|rounds| format!("--rounds={rounds}")))
        .args(json.then_some("--json"))
        .args(site.is_emulated().then_some("--emulated"))
        .run()
}
