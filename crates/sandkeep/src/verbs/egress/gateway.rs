//! `sandkeep egress log`, `allow` and `revoke`.

use clap::Args;
use sandbox_core::egress::{Attempt, Event};
use sandbox_core::spec::{AllowRule, SandboxName};
use sandbox_core::{Client, Result, Sandbox};
use serde_json::{Value, json};

use crate::{Ui, report};

/// Show each lookup and connection that was allowed or denied (docker)
#[derive(Debug, Args)]
#[command(after_help = "Example:\n  sandkeep egress log agent --denied")]
pub(crate) struct Log {
    /// A sandbox with --net public, an allowlist or a secret
    name: SandboxName,
    /// Go on until the sandbox is stopped; with --json, print one object on each line
    #[arg(short, long)]
    follow: bool,
    /// Only what was denied
    #[arg(long)]
    denied: bool,
}

impl Log {
    pub(super) async fn run(self, keep: &Client, ui: &Ui) -> Result<u8> {
        let sandbox = keep.get(&self.name).await?;
        let is_wanted = |event: &Event| !(self.denied && event.allowed);
        if self.follow {
            let mut log = sandbox.follow_egress_log().await?;
            while let Some(event) = log.next().await? {
                if is_wanted(&event) && !ui.report_line(&as_json(&event), &event)? {
                    break;
                }
            }
            return Ok(0);
        }
        let mut events = sandbox.egress_log().await?.events().await?;
        events.retain(is_wanted);
        ui.report(&events.iter().map(as_json).collect(), report::texts(&events).join("\n"))
            .map(|()| 0)
    }
}

fn as_json(event: &Event) -> Value {
    let (kind, address, port, protocol) = match event.attempt {
        Attempt::Connection { address, port, protocol, .. } => {
            ("connection", address, Some(port), Some(protocol.to_string()))
        }
        _ => ("lookup", None, None, None),
    };
    json!({
        "time": event.time.to_string(),
        "kind": kind,
        "target": event.target,
        "address": address,
        "port": port,
        "protocol": protocol,
        "allowed": event.allowed,
        "verdict": event.verdict(),
    })
}

/// Add targets to a sandbox's allowlist, with no restart (docker)
#[derive(Debug, Args)]
#[command(
    after_help = "Example:\n  sandkeep egress allow agent '*.example.com:443' git.example.com:22"
)]
pub(crate) struct Allow {
    /// A sandbox that was started with --allow
    name: SandboxName,
    /// An address, CIDR, domain or `host`, with a port
    #[arg(required = true, value_name = "TARGET:PORT")]
    targets: Vec<AllowRule>,
}

impl Allow {
    pub(super) async fn run(self, keep: &Client, ui: &Ui) -> Result<u8> {
        let sandbox = keep.get(&self.name).await?;
        announce(ui, &sandbox, &sandbox.allow_egress(&self.targets).await?)
    }
}

/// Take targets off a sandbox's allowlist, and cut their connections (docker)
#[derive(Debug, Args)]
#[command(after_help = "Example:\n  sandkeep egress revoke agent git.example.com:22")]
pub(crate) struct Revoke {
    /// A sandbox that was started with --allow
    name: SandboxName,
    /// A target as it stands on the allowlist
    #[arg(required = true, value_name = "TARGET:PORT")]
    targets: Vec<AllowRule>,
}

impl Revoke {
    pub(super) async fn run(self, keep: &Client, ui: &Ui) -> Result<u8> {
        let sandbox = keep.get(&self.name).await?;
        announce(ui, &sandbox, &sandbox.revoke_egress(&self.targets).await?)
    }
}

fn announce(ui: &Ui, sandbox: &Sandbox, rules: &[AllowRule]) -> Result<u8> {
    let rules = report::texts(rules);
    let list = if rules.is_empty() { "nothing".to_owned() } else { rules.join(", ") };
    let result = report::about(sandbox, json!({ "allow": rules }));
    ui.report(&result, format_args!("{} may reach {list}", sandbox.name())).map(|()| 0)
}
