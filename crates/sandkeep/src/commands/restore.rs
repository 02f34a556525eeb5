//! `sandkeep restore`.

use std::path::{Path, PathBuf};

use clap::Args;
use sandbox_core::archive::{Grants, Restored};
use sandbox_core::spec::{Alias, AnyMount, CheckpointName, ImageRef, NetworkName, SandboxName};
use sandbox_core::{Checkpoint, Client, Error, ErrorKind, RestoreOptions, Result, results};

use super::announce::came_back;
use super::flags::{EnvFlags, GrantFlags, PolicyFlags, Ports};
use super::run::ReadyFlags;
use crate::Ui;

/// Make a new sandbox from a checkpoint, with the same network policy and limits, and leave it running
#[derive(Debug, Args)]
#[command(
    after_help = "Examples:\n  sandkeep restore seeded --name test-1\n  sandkeep restore ./seeded.tar --name test-2\n  sandkeep restore registry.example.com/shop/db:seeded --name test-3"
)]
pub(crate) struct Restore {
    /// The checkpoint, an exported file, - for stdin, or a registry reference [default: the newest one taken from --name]
    #[arg(required_unless_present = "name", value_name = "CHECKPOINT|FILE|REF")]
    checkpoint: Option<PathBuf>,
    /// The new sandbox's name [default: a generated one]
    #[arg(long)]
    name: Option<SandboxName>,
    #[command(flatten)]
    env: EnvFlags,
    /// Replace the source of a recorded mount, or add a mount
    #[arg(short, long, value_name = "HOST:GUEST[:ro]", value_parser = AnyMount::from_short)]
    volume: Vec<AnyMount>,
    #[arg(
        help = "Like -v, for a bind or a volume: type=bind|volume,source=...,target=...[,readonly]",
        long,
        value_name = "KEY=VALUE,..."
    )]
    mount: Vec<AnyMount>,
    /// Let it write to a host mount that a running sandbox writes to
    #[arg(long)]
    share_mounts: bool,
    /// Boot a full checkpoint cold, from its files alone
    #[arg(long)]
    disk_only: bool,
    /// Do not wait for the recorded checks; any --ready flag also replaces them all
    #[arg(long)]
    no_ready: bool,
    /// Fix the host side of a port, or add one; the others get new host ports
    #[arg(short, long, value_name = "[[IP:]HOST:]GUEST[/udp]", help_heading = "Network")]
    publish: Vec<Ports>,
    #[command(flatten)]
    policy: PolicyFlags,
    /// Join this network, in place of the recorded one
    #[arg(long, value_name = "NAME", help_heading = "Network")]
    network: Option<NetworkName>,
    /// A host name for it on its network
    #[arg(long, value_name = "NAME", help_heading = "Network")]
    network_alias: Vec<Alias>,
    #[command(flatten)]
    ready: ReadyFlags,
    #[command(flatten)]
    grants: GrantFlags,
}

enum Source {
    Named(Box<Checkpoint>),
    File(PathBuf),
    Pushed(ImageRef),
}

impl Restore {
    pub(crate) async fn run(self, client: &Client, ui: &Ui) -> Result<u8> {
        let source = self.source(client).await?;
        let mut options = RestoreOptions::default();
        (options.name, options.env) = (self.name, self.env.resolve(ui)?);
        (options.policy, options.network) = self.policy.resolve_with(self.network)?;
        (options.aliases, options.disk_only) = (self.network_alias, self.disk_only);
        options.share_mounts = self.share_mounts;
        options.ports = self.publish.into_iter().flat_map(|ports| ports.0).collect();
        for mount in self.volume.into_iter().chain(self.mount) {
            match mount {
                AnyMount::Bind(mount) => options.mounts.push(mount),
                AnyMount::Volume(volume) => options.volumes.push(volume),
                _ => {
                    let message = "a restore cannot add a tmpfs; use type=bind or type=volume";
                    return Err(Error::new(ErrorKind::Invalid, message));
                }
            }
        }
        options.ready = Some(self.ready.checks()).filter(|it| self.no_ready || !it.is_empty());
        options.ready_timeout = self.ready.ready_timeout;

        let grants = self.grants.resolve();
        let (mut checkpoint, mut file, mut reference) = (None, None, None);
        let parts = |Restored { sandbox, notes, .. }| (sandbox, notes);
        let (mut sandbox, notes) = match source {
            Source::Named(_) if grants != Grants::default() => {
                let message =
                    "only a file takes grants, or a reference; leave them out for a checkpoint";
                return Err(Error::new(ErrorKind::Invalid, message));
            }
            Source::Named(saved) => {
                checkpoint = Some(saved.name.clone());
                (client.restore_with(&saved, &options).await?, Vec::new())
            }
            Source::File(path) => {
                file = Some(path.display().to_string());
                parts(client.restore_file(&path, &grants, &options).await?)
            }
            Source::Pushed(pushed) => {
                reference = Some(pushed.clone());
                parts(client.restore_reference(&pushed, &grants, &options).await?)
            }
        };
        ui.notes(&notes);
        sandbox.detach().await?;
        let (sandbox, line) = came_back("restored", &sandbox, sandbox.outcome()).await?;
        ui.report(&results::Restored { sandbox, checkpoint, file, reference, notes }, line)
            .map(|()| 0)
    }

    /// A checkpoint wins over a file of its name, so that a stray file cannot take its place.
    async fn source(&self, client: &Client) -> Result<Source> {
        let Some(given) = &self.checkpoint else {
            let sandbox = self.name.as_ref().map_or("", SandboxName::as_str);
            return Ok(Source::Named(client.newest_checkpoint(sandbox).await?.into()));
        };
        if given.as_os_str() == "-" {
            return Ok(Source::File(host_system::files::STDIN.into()));
        }
        let Some(name) = given.to_str().and_then(|text| text.parse::<CheckpointName>().ok()) else {
            return Ok(
                as_reference(given).map_or_else(|| Source::File(given.clone()), Source::Pushed)
            );
        };
        match client.checkpoint(name).await {
            Err(error) if error.kind() == ErrorKind::NotFound && given.is_file() => {
                Ok(Source::File(given.clone()))
            }
            found => Ok(Source::Named(found?.into())),
        }
    }
}

/// A word that starts with a registry's host, unless a folder here has that name.
fn as_reference(word: &Path) -> Option<ImageRef> {
    let reference: ImageRef = word.to_str()?.parse().ok()?;
    (!Path::new(reference.registry()?).exists()).then_some(reference)
}
