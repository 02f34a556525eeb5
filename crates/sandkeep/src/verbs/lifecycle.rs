//! `wait`, `stop`, `start` and `rm`.

use std::time::Duration;

use clap::Args;
use sandbox_core::spec::SandboxName;
use sandbox_core::{Client, ErrorKind, Result, Timeouts};
use serde_json::{Value, json};

use super::announce::headline;
use super::flags::parse_time_or_zero;
use crate::{Ui, report};

/// Wait for a sandbox's workload to end, and print its exit code
#[derive(Debug, Args)]
#[command(after_help = "Example:\n  sandkeep wait job")]
pub(crate) struct Wait {
    /// The sandbox
    name: SandboxName,
}

impl Wait {
    pub(crate) async fn run(self, keep: &Client, ui: &Ui) -> Result<u8> {
        let sandbox = keep.get(&self.name).await?;
        let code = sandbox.wait().await?;
        ui.report(
            &report::about(&sandbox, json!({ "exit_code": code })),
            code.map_or("unknown".to_owned(), |code| code.to_string()),
        )
        .map(|()| 0)
    }
}

/// Stop a sandbox, keeping its files
#[derive(Debug, Args)]
#[command(after_help = "Example:\n  sandkeep stop -t 30s db")]
pub(crate) struct Stop {
    /// The sandbox
    name: SandboxName,
    /// How long the workload has before it is killed [default: 10s]
    #[arg(short, long, value_name = "TIME", value_parser = parse_time_or_zero, alias = "time")]
    timeout: Option<Duration>,
}

impl Stop {
    pub(crate) async fn run(self, keep: &Client, ui: &Ui) -> Result<u8> {
        let sandbox = keep.get(&self.name).await?;
        let stopped = sandbox.stop_within(self.timeout.unwrap_or(Timeouts::default().stop)).await?;
        let how = if stopped.forced { ", by force: it did not end in time" } else { "" };
        let result =
            report::about(&sandbox, json!({ "exit_code": stopped.code, "forced": stopped.forced }));
        ui.report(&result, format_args!("stopped {} on {}{how}", self.name, sandbox.backend_name()))
            .map(|()| 0)
    }
}

/// Boot a stopped sandbox, and wait until it is ready
#[derive(Debug, Args)]
#[command(after_help = "Example:\n  sandkeep start db")]
pub(crate) struct Start {
    /// The sandbox
    name: SandboxName,
}

impl Start {
    pub(crate) async fn run(self, keep: &Client, ui: &Ui) -> Result<u8> {
        let sandbox = keep.get(&self.name).await?;
        sandbox.start().await?;
        let info = sandbox.inspect().await?;
        ui.report(&report::summary(&info), headline("started", &info)).map(|()| 0)
    }
}

/// Remove sandboxes, in any state
#[derive(Debug, Args)]
#[command(
    after_help = "Example:\n  sandkeep rm --checkpoint agent && sandkeep restore --name agent"
)]
pub(crate) struct Rm {
    /// The sandboxes
    #[arg(required = true, value_name = "NAME")]
    names: Vec<SandboxName>,
    /// Save all of its state first, for `restore --name NAME` (msb)
    #[arg(long)]
    checkpoint: bool,
    /// Succeed even if there is no such sandbox
    #[arg(short, long)]
    force: bool,
}

impl Rm {
    pub(crate) async fn run(self, keep: &Client, ui: &Ui) -> Result<u8> {
        let (mut removed, mut lines, mut errors) = (Vec::new(), Vec::new(), Vec::new());
        for name in &self.names {
            match self.remove(keep, ui, name).await {
                Ok((result, line)) => {
                    removed.push(result);
                    lines.push(line);
                }
                Err(error) if self.force && error.kind() == ErrorKind::NotFound => {
                    removed.push(json!({
                        "name": name.as_str(),
                        "backend": null,
                        "removed": false,
                        "checkpoint": null,
                    }));
                }
                Err(error) => errors.push(error),
            }
        }
        ui.report(&removed.into(), lines.join("\n"))?;
        Ok(ui.errors(&errors))
    }

    async fn remove(&self, keep: &Client, ui: &Ui, name: &SandboxName) -> Result<(Value, String)> {
        let sandbox = keep.get(name).await?;
        let line = format!("removed {name} from {}", sandbox.backend_name());
        if self.checkpoint {
            let saved = sandbox.checkpoint_and_remove().await?.name;
            return Ok((
                report::about(&sandbox, json!({ "removed": true, "checkpoint": saved.as_str() })),
                format!("{line}, and kept it as the checkpoint {saved}"),
            ));
        }
        ui.step(&format!("removing {name}"));
        let result = report::about(&sandbox, json!({ "removed": true, "checkpoint": null }));
        sandbox.remove().await.map(|()| (result, line))
    }
}
