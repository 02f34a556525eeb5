//! Restored sandboxes that wait in the home folder, for tests that each have a process.
//!
//! Each has a ticket, an empty file named `SLOT.SANDBOX`, and belongs to whoever deletes that.
//! Until then a small shell process owns it, and deletes the ticket itself when its time is up.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use checkpoint_registry::Checkpoint;
use futures_util::future::join_all;
use sandbox_backend::background::finish;
use sandbox_backend::{Extras, if_present, lacks, unless};

use super::network_settings::network_tag;
use super::owner_shell::{check_system, owner_shell, whole_seconds};
use crate::home::{NamedLock, make_folder};
use crate::{Client, Error, ErrorKind, Result, Sandbox, State};

const LINGER: &str = include_str!("linger.sh");
const ABILITY: &str = "empty a shared pool by itself";

/// A pool that all processes with the same home folder and checkpoint take from, as under nextest.
///
/// Whoever takes a sandbox restores its replacement in the background, and its runtime waits for
/// that as it shuts down. A sandbox that nobody takes is removed, even if all of them have exited.
#[derive(Debug, Clone)]
pub struct SharedPool {
    client: Client,
    checkpoint: Checkpoint,
    size: usize,
    idle: Duration,
}

impl Client {
    /// The shared pool of this checkpoint, which each take fills up to `size` sandboxes.
    pub fn shared_pool(&self, checkpoint: &Checkpoint, size: usize) -> SharedPool {
        let idle = Duration::from_secs(60);
        SharedPool { client: self.clone(), checkpoint: checkpoint.clone(), size, idle }
    }
}

impl SharedPool {
    /// How long a sandbox that this value restores waits to be taken: a minute by default.
    #[must_use]
    pub fn idle_timeout(self, idle: Duration) -> Self {
        Self { idle, ..self }
    }

    /// A sandbox that nobody has used, which is removed when it is dropped.
    ///
    /// If none is ready, this restores one.
    pub async fn take(&self) -> Result<Sandbox> {
        let sandbox = self.take_without_refill().await?;
        drop(finish(self.clone().refill()));
        Ok(sandbox)
    }

    /// Fills each empty place that nobody else is filling, and waits for that.
    pub async fn warm(&self) -> Result<()> {
        self.check_backend()?;
        join_all((0..self.size).map(|slot| self.fill(slot))).await.into_iter().collect()
    }

    pub(crate) async fn refill(self) -> Result<()> {
        self.warm().await.inspect_err(|error| tracing::warn!("a pool cannot refill: {error}"))
    }

    pub(crate) async fn take_without_refill(&self) -> Result<Sandbox> {
        self.check_backend()?;
        for ticket in self.tickets()? {
            if ticket.claim()?
                && let Some(sandbox) = self.adopt(&ticket.sandbox).await?
            {
                return Ok(sandbox);
            }
        }
        self.client.factory.restore_spare(&self.checkpoint).await
    }

    fn check_backend(&self) -> Result<()> {
        check_system()?;
        let backend = self.client.home.backends.for_restore(&self.checkpoint.location)?;
        let Extras { cleanup, leases, .. } = backend.extras();
        (cleanup.is_some() || leases.is_some())
            .then_some(())
            .ok_or_else(|| lacks(&*backend, ABILITY))
    }

    /// `None` if it has died or gone while it waited.
    async fn adopt(&self, name: &str) -> Result<Option<Sandbox>> {
        let running = async {
            let name = name.parse()?;
            let record = self.client.home.store(move |store| store.sandbox(&name)).await?;
            let Some(record) = record else { return Ok(None) };
            let sandbox = self.client.factory.attach(record)?.adopt().await?;
            sandbox.forward_ports().await?;
            sandbox.relay_host_ports().await?;
            Ok((sandbox.inspect().await?.state == State::Running).then_some(sandbox))
        };
        unless(ErrorKind::NotFound, running.await).map(Option::flatten)
    }

    async fn fill(&self, slot: usize) -> Result<()> {
        let tag = network_tag(&self.checkpoint.config);
        let job = format!("pool-{}{tag}-{slot}", self.checkpoint.artifact.id);
        let is_empty = || self.tickets().map(|all| all.iter().all(|ticket| ticket.slot != slot));
        // Check again after each unlock: a taker that found the lock held has not refilled the slot.
        while is_empty()?
            && let Some(_lock) = NamedLock::try_take(&self.client.home, &job)?
        {
            if is_empty()? {
                self.restore_into(slot).await?;
            }
        }
        Ok(())
    }

    async fn restore_into(&self, slot: usize) -> Result<()> {
        let mut sandbox = self.client.factory.restore_spare(&self.checkpoint).await?;
        let ticket = Ticket::new(&self.folder(), slot, sandbox.name().as_str());
        let arguments = [ticket.path.clone().into(), whole_seconds(self.idle)];
        // One with a lease ends by itself, and a prune clears what is left of it.
        let nothing = sandbox.backend.extras().leases.map(|_| ":".to_owned());
        let removal = sandbox.removal_command().or(nothing);
        let mut timer = owner_shell(&sandbox, LINGER, &arguments, removal).await?;
        sandbox.extend_lease(self.idle).await?;

        // No await from here on: a cancellation must not come between two owners.
        File::create_new(&ticket.path).map_err(Error::at(&ticket.path))?;
        if let Err(cause) = timer.spawn()
            && ticket.claim()?
        {
            return Err(Error::from(cause).context("cannot run sh"));
        }
        sandbox.disown();
        Ok(())
    }

    fn folder(&self) -> PathBuf {
        let folder = self.client.home.pool_folder(self.checkpoint.artifact.id);
        match network_tag(&self.checkpoint.config).as_str() {
            "" => folder,
            tag => folder.join(format!("pool{tag}")),
        }
    }

    fn tickets(&self) -> Result<Vec<Ticket>> {
        let folder = self.folder();
        make_folder(&folder)?;
        let names: Vec<_> = fs::read_dir(&folder)
            .and_then(|entries| entries.map(|entry| Ok(entry?.file_name())).collect())
            .map_err(Error::at(&folder))?;
        let parse = |name: &str| {
            let (slot, sandbox) = name.split_once('.')?;
            Some(Ticket::new(&folder, slot.parse().ok()?, sandbox))
        };
        Ok(names.iter().filter_map(|name| parse(name.to_str()?)).collect())
    }
}

struct Ticket {
    path: PathBuf,
    slot: usize,
    sandbox: String,
}

impl Ticket {
    fn new(folder: &Path, slot: usize, sandbox: &str) -> Self {
        Self { path: folder.join(format!("{slot}.{sandbox}")), slot, sandbox: sandbox.to_owned() }
    }

    /// True for one caller only.
    fn claim(&self) -> Result<bool> {
        if_present(fs::remove_file(&self.path))
            .map(|it| it.is_some())
            .map_err(Error::at(&self.path))
    }
}
