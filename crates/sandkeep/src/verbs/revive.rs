//! The verbs that carry a sandbox's processes: `recreate`, `fork`, `hibernate` and `wake`.

use clap::Args;
use sandbox_core::spec::SandboxName;
use sandbox_core::{Client, Error, ErrorKind, RestoreOptions, Result};
use serde_json::json;

use super::announce::came_back;
use crate::{Ui, report};

/// Save a sandbox, and make it anew from that state (msb)
#[derive(Debug, Args)]
#[command(after_help = "Example:\n  sandkeep recreate agent")]
pub(crate) struct Recreate {
    /// The sandbox
    name: SandboxName,
}

impl Recreate {
    pub(crate) async fn run(self, keep: &Client, ui: &Ui) -> Result<u8> {
        let sandbox = keep.get(&self.name).await?;
        sandbox.recreate().await?;
        let (result, line) = came_back("recreated", &sandbox, sandbox.outcome()).await?;
        ui.report(&result, line).map(|()| 0)
    }
}

/// Make running copies of a sandbox, from one capture (msb, or with --disk any backend)
#[derive(Debug, Args)]
#[command(after_help = "Example:\n  sandkeep fork agent try-a try-b")]
pub(crate) struct Fork {
    /// The sandbox
    name: SandboxName,
    /// The copies' names
    #[arg(required = true, value_name = "CHILD")]
    children: Vec<SandboxName>,
    /// Copy only its files, and boot each copy cold
    #[arg(long)]
    disk: bool,
    /// Let the copies write to a host mount that a running sandbox writes to
    #[arg(long)]
    share_mounts: bool,
}

impl Fork {
    pub(crate) async fn run(self, keep: &Client, ui: &Ui) -> Result<u8> {
        let source = keep.get(&self.name).await?;
        let (mut results, mut lines, mut errors) = (Vec::new(), Vec::new(), Vec::new());
        let options = self.children.iter().map(|name| {
            let mut child = RestoreOptions::default().name(name);
            (child.disk_only, child.share_mounts) = (self.disk, self.share_mounts);
            child
        });
        let children = source.fork_with(options.collect()).await;
        let children = children.map_err(|error| match error.kind() {
            ErrorKind::Unsupported if !self.disk => error.noting("--disk copies only its files"),
            _ => error,
        })?;
        for (name, child) in self.children.iter().zip(children) {
            let kept = async {
                let mut child = child?;
                child.detach().await?;
                came_back("forked", &child, child.outcome()).await
            };
            match kept.await {
                Ok((result, line)) => {
                    results.push(report::merged(result, json!({ "error": null })));
                    lines.push(line);
                }
                Err(error) => {
                    results.push(json!({
                        "name": name.as_str(),
                        "backend": source.backend_name(),
                        "error": error.to_string(),
                    }));
                    errors.push(Error::new(error.kind(), format!("{name}: {error}")));
                }
            }
        }
        ui.report(&results.into(), lines.join("\n"))?;
        Ok(ui.errors(&errors))
    }
}

/// Free a sandbox's memory, saving its processes where that can be done
#[derive(Debug, Args)]
#[command(after_help = "Example:\n  sandkeep hibernate agent")]
pub(crate) struct Hibernate {
    /// The sandbox
    name: SandboxName,
}

impl Hibernate {
    pub(crate) async fn run(self, keep: &Client, ui: &Ui) -> Result<u8> {
        let sandbox = keep.get(&self.name).await?;
        let slept = sandbox.hibernate().await?;
        let fate = slept
            .detail
            .as_ref()
            .map_or("were saved".to_owned(), |why| format!("were not saved: {why}"));
        let line = format!(
            "hibernated {} on {} by {}; its processes {fate}",
            self.name,
            sandbox.backend_name(),
            slept.mechanism
        );
        let result = json!({
            "processes_preserved": slept.processes_preserved(),
            "mechanism": slept.mechanism.to_string(),
            "detail": slept.detail,
        });
        ui.report(&report::about(&sandbox, result), line).map(|()| 0)
    }
}

/// Bring a hibernating sandbox back
#[derive(Debug, Args)]
#[command(after_help = "Example:\n  sandkeep wake agent --json")]
pub(crate) struct Wake {
    /// The sandbox
    name: SandboxName,
}

impl Wake {
    pub(crate) async fn run(self, keep: &Client, ui: &Ui) -> Result<u8> {
        let sandbox = keep.get(&self.name).await?;
        let woken = sandbox.wake().await?;
        let (result, line) = came_back("woke", &sandbox, Some(woken.outcome)).await?;
        let why = woken.detail.as_ref().map(|why| format!(", because {why}")).unwrap_or_default();
        let more = json!({
            "processes_preserved": woken.processes_preserved(),
            "mechanism": woken.mechanism.to_string(),
            "detail": woken.detail,
        });
        ui.report(&report::merged(result, more), format_args!("{line} by {}{why}", woken.mechanism))
            .map(|()| 0)
    }
}
