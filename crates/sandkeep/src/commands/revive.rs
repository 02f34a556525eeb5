//! The commands that carry a sandbox's processes: `recreate`, `fork`, `hibernate` and `wake`.

use clap::Args;
use sandbox_core::results::{About, Child, Forked, Hibernation, Woken, about};
use sandbox_core::spec::SandboxName;
use sandbox_core::{Client, ErrorKind, RestoreOptions, Result};

use super::announce::came_back;
use crate::{Ui, wording};

/// Save a sandbox, and recreate it from that state (msb)
#[derive(Debug, Args)]
#[command(after_help = "Example:\n  sandkeep recreate agent")]
pub(crate) struct Recreate {
    /// The sandbox
    name: SandboxName,
}

impl Recreate {
    pub(crate) async fn run(self, client: &Client, ui: &Ui) -> Result<u8> {
        let sandbox = client.get(&self.name).await?;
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
    pub(crate) async fn run(self, client: &Client, ui: &Ui) -> Result<u8> {
        let source = client.get(&self.name).await?;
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
                    results.push(Forked { child: Child::Started(result.into()), error: None });
                    lines.push(line);
                }
                Err(error) => {
                    let backend = source.backend_name();
                    let child = Child::Failed(About { name: name.clone(), backend, result: () });
                    results.push(Forked { child, error: Some(wording::error(&error).message) });
                    errors.push(error.context(name));
                }
            }
        }
        ui.report(&results, lines.join("\n"))?;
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
    pub(crate) async fn run(self, client: &Client, ui: &Ui) -> Result<u8> {
        let sandbox = client.get(&self.name).await?;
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
        ui.report(&about(&sandbox, Hibernation::from(slept)), line).map(|()| 0)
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
    pub(crate) async fn run(self, client: &Client, ui: &Ui) -> Result<u8> {
        let sandbox = client.get(&self.name).await?;
        let woken = sandbox.wake().await?;
        let (result, line) = came_back("woke", &sandbox, Some(woken.outcome)).await?;
        let why = woken.detail.as_ref().map(|why| format!(", because {why}")).unwrap_or_default();
        let line = format!("{line} by {}{why}", woken.mechanism);
        ui.report(&Woken { sandbox: result, how: woken.into() }, line).map(|()| 0)
    }
}
