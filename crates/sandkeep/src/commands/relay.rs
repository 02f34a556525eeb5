//! `sandkeep relay`.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Subcommand};
use sandbox_core::job::Orchestrator;
use sandbox_core::relay::{Draft, Mount, Options, Report, Undeliverable};
use sandbox_core::results::{About, RelayStarted};
use sandbox_core::spec::{SandboxName, parse_duration};
use sandbox_core::{Client, Error, ErrorKind, Result};

use super::flags::parse_time_or_zero;
use crate::{Ui, ui};

/// Mount a relayfile workspace in a sandbox
#[derive(Debug, Subcommand)]
#[command(after_help = "Example:\n  sandkeep relay flush agent")]
pub(crate) enum Relay {
    /// Sync a workspace into a sandbox, and keep it mirrored
    #[command(
        after_help = "Example:\n  sandkeep relay start agent --url https://relay.example --workspace ws1 \\\n      --dir /workspace --token-env RELAY_TOKEN --binary ./relayfile-mount"
    )]
    Start(Box<Start>),
    /// Send what has been written so far, and report on each draft
    #[command(after_help = format!("{EXIT_CODES}\n\nExample:\n  sandkeep relay flush agent"))]
    Flush(MountFlags),
    /// End the mount, push last-moment drafts, and report on each draft
    #[command(after_help = format!("{EXIT_CODES}\n\nExample:\n  sandkeep relay stop agent --json"))]
    Stop(MountFlags),
}

const EXIT_CODES: &str = "Exits 3 if any draft is undeliverable, else 4 if any is unknown.";

#[derive(Debug, Args)]
pub(crate) struct MountFlags {
    /// The sandbox
    sandbox: SandboxName,
    /// The mount's folder, if the sandbox has several
    #[arg(long)]
    dir: Option<String>,
}

#[derive(Debug, Args)]
pub(crate) struct Start {
    /// The sandbox
    sandbox: SandboxName,
    /// The relayfile server
    #[arg(long)]
    url: String,
    /// The workspace's id
    #[arg(long, value_name = "ID")]
    workspace: String,
    /// Where the workspace appears in the guest; files already there are uploaded
    #[arg(long)]
    dir: String,
    /// The variable of this shell that holds the token
    #[arg(long, value_name = "VAR")]
    token_env: String,
    /// A relayfile-mount on this host to install
    #[arg(long, value_name = "FILE")]
    binary: Option<PathBuf>,
    /// The relayfile-mount that the guest already has [default: relayfile-mount]
    #[arg(long, value_name = "PATH", conflicts_with = "binary")]
    guest_binary: Option<String>,
    /// A remote folder to mirror [default: /]
    #[arg(long, value_name = "PATH")]
    root: Vec<String>,
    /// Wait only for this remote path, where the binary allows
    #[arg(long, value_name = "PATH")]
    preload: Vec<String>,
    /// Take over from a mount that is running in the same folder
    #[arg(long)]
    replace: bool,
    /// Start the daemon even if the first sync fails
    #[arg(long)]
    continue_after_failed_sync: bool,
    /// Only poll for changes
    #[arg(long)]
    no_websocket: bool,
    /// Fetch GitHub repositories on first use
    #[arg(long)]
    lazy_repos: bool,
    /// The guest file for the mount's log
    #[arg(long, value_name = "PATH")]
    log: Option<String>,
    /// The guest folder for the mount's private state
    #[arg(long, value_name = "DIR")]
    state_dir: Option<String>,
    /// A remote folder in which drafts are written [default: anywhere]
    #[arg(long, value_name = "PATH", help_heading = "Drafts")]
    draft_folder: Vec<String>,
    /// A draft's file name, with * and ? [default: draft*.json, create.json and relayfile's others]
    #[arg(long, value_name = "PATTERN", help_heading = "Drafts")]
    draft_pattern: Vec<String>,
    /// How often to poll [default: 5s]
    #[arg(long, value_name = "TIME", value_parser = parse_duration, help_heading = "Times")]
    interval: Option<Duration>,
    /// How long the first sync may go without progress [default: 90s]
    #[arg(long, value_name = "TIME", value_parser = parse_duration, help_heading = "Times")]
    idle_timeout: Option<Duration>,
    /// How long the first sync may take [default: 240s]
    #[arg(long, value_name = "TIME", value_parser = parse_duration, help_heading = "Times")]
    sync_deadline: Option<Duration>,
    /// How long one push may take [default: 75s]
    #[arg(long, value_name = "TIME", value_parser = parse_duration, help_heading = "Times")]
    flush_timeout: Option<Duration>,
    /// How long a flush or stop waits for drafts to settle [default: 10s]
    #[arg(long, value_name = "TIME", value_parser = parse_time_or_zero, help_heading = "Times")]
    receipt_wait: Option<Duration>,
}

impl Relay {
    pub(crate) async fn run(self, client: &Client, ui: &Ui) -> Result<u8> {
        let (which, stops) = match self {
            Self::Start(start) => return start.run(client, ui).await,
            Self::Flush(which) => (which, false),
            Self::Stop(which) => (which, true),
        };
        let sandbox = client.get(&which.sandbox).await?;
        let (name, backend) = (which.sandbox, sandbox.backend_name());
        let job = Orchestrator::attach(sandbox);
        let mount = job.find_relay(which.dir.as_deref()).await?;
        ui.step("sending drafts");
        let delivery =
            if stops { job.stop_relay(&mount).await? } else { job.flush_relay(&mount).await? };
        delivery.warnings.iter().for_each(|warning| ui.note(format_args!("warning: {warning}")));
        if !delivery.receipts {
            let pending = delivery.pending;
            ui.note(format_args!(
                "warning: this mount keeps no receipts; {} changed files and {} outbox records are pending",
                pending.writeback, pending.outbox
            ));
        }
        ui.report(&About { name, backend, result: &delivery }, describe(&delivery))?;
        Ok(match (&delivery.undeliverable[..], &delivery.unknown[..]) {
            ([], []) => 0,
            ([], _) => 4,
            _ => 3,
        })
    }
}

impl Start {
    async fn run(self, client: &Client, ui: &Ui) -> Result<u8> {
        let mount = Mount::new(self.options())?;
        // The name is left out of the message, in case the token itself was given by mistake.
        let unset = |_| {
            Error::new(
                ErrorKind::Invalid,
                "the variable that --token-env names is not set; export the token in it",
            )
        };
        let token = std::env::var(&self.token_env).map_err(unset)?;
        let sandbox = client.get(&self.sandbox).await?;
        let Options { dir, roots, .. } = mount.options();
        let (name, backend) = (self.sandbox, sandbox.backend_name());
        ui.step(&format!("syncing {dir}"));
        let started = Orchestrator::attach(sandbox)
            .start_relay(&mount, &token, self.binary.as_deref())
            .await?;
        let sync_error = started.sync_error.map(|error| error.to_string());
        sync_error.iter().for_each(|error| ui.note(format_args!("warning: {error}")));
        let result = RelayStarted { dir: dir.clone(), roots: roots.clone(), sync_error };
        ui.report(&About { name, backend, result }, dir).map(|()| 0)
    }

    fn options(&self) -> Options {
        let mut options = Options::new(&self.url, &self.workspace, &self.dir);
        options.binary = self.guest_binary.clone().unwrap_or(options.binary);
        options.roots = self.root.clone();
        options.preload = self.preload.clone();
        options.replace = self.replace;
        options.continue_after_failed_sync = self.continue_after_failed_sync;
        options.websocket = !self.no_websocket;
        options.lazy_repos = self.lazy_repos;
        options.log = self.log.clone();
        options.state_dir = self.state_dir.clone();
        options.draft_folders = self.draft_folder.clone();
        if !self.draft_pattern.is_empty() {
            options.draft_patterns = self.draft_pattern.clone();
        }
        options.interval = self.interval.unwrap_or(options.interval);
        options.idle_timeout = self.idle_timeout.unwrap_or(options.idle_timeout);
        options.sync_deadline = self.sync_deadline.unwrap_or(options.sync_deadline);
        options.flush_timeout = self.flush_timeout.unwrap_or(options.flush_timeout);
        options.receipt_wait = self.receipt_wait.unwrap_or(options.receipt_wait);
        options
    }
}

fn describe(report: &Report) -> String {
    // A guest chose these names, and must not be able to forge a row with one.
    let printable = |text: &str| text.replace(char::is_control, "\u{fffd}");
    let row = |fate: &str, draft: &Draft, why: &str| {
        [fate.to_owned(), printable(&draft.path), printable(why)]
    };
    let lost = |fate: &str, lost: &Undeliverable| {
        let detail = lost.detail.as_ref().map(|detail| format!(": {detail}")).unwrap_or_default();
        row(fate, &lost.draft, &format!("{}{detail}", lost.reason))
    };
    let plain = [
        ("delivered", &report.delivered),
        ("stored", &report.stored),
        ("in flight", &report.in_flight),
        ("unknown", &report.unknown),
    ];
    let rows: Vec<_> = plain
        .into_iter()
        .flat_map(|(fate, drafts)| drafts.iter().map(move |draft| row(fate, draft, "")))
        .chain(report.undeliverable.iter().map(|write| lost("undeliverable", write)))
        .chain(report.other_failures.iter().map(|write| lost("failed (no draft)", write)))
        .collect();
    if rows.is_empty() { "no drafts".into() } else { ui::table(["FATE", "PATH", "REASON"], rows) }
}
