//! Keeping a copy from writing to host files that a running sandbox writes to.

use std::sync::Arc;

use checkpoint_registry::mounts::{share_files, volume_under, writable};
use checkpoint_registry::store::Store;
use checkpoint_registry::{Checkpoint, Id, RestoreOptions, SandboxRecord};
use sandbox_backend::{Backend, unless};
use sandbox_spec::{Config, GuestPath, Mount};

use super::Factory;
use crate::home::{NamedLock, check_host, is_seed};
use crate::sandbox::{Sandbox, SandboxHandle, Until};
use crate::{Error, ErrorKind, Remedy, Result, State};

/// A sandbox that writes to the same host files as one of our mounts.
struct MountUser {
    record: SandboxRecord,
    ours: Mount,
    theirs: Mount,
}

impl MountUser {
    fn refusal(&self) -> Error {
        let Self { record, ours, .. } = self;
        let message = format!(
            "the sandbox {} is running, and writes to {}, which is mounted at {}",
            record.name,
            ours.host.display(),
            ours.guest
        );
        Error::new(ErrorKind::MountInUse, message)
    }
}

impl Factory {
    pub(crate) async fn check_data_mounts(self: &Arc<Self>, sandboxes: &[&Sandbox]) -> Result<()> {
        let group: Vec<_> = sandboxes.iter().map(|it| it.instance().record.id).collect();
        for sandbox in sandboxes {
            let (own, mut rivals) = (sandbox.instance().record.clone(), Vec::new());
            for sharer in self.sharers(&mounts_of(&own.config), &group).await? {
                if self.shares_data(&own, &sharer).await? {
                    rivals.push(sharer);
                }
            }
            let advice = "two servers would share their data; stop that one, or use a volume there";
            sandbox
                .note_rivals(self.require_idle(rivals).await.map_err(|it| it.noting(advice))?)
                .await?;
        }
        Ok(())
    }

    /// Refuses a spec whose copies would all keep a server's data in one host folder.
    pub(crate) async fn refuse_data_mounts(
        &self,
        backend: &dyn Backend,
        config: &Config,
    ) -> Result<()> {
        let mounts = mounts_of(config);
        if mounts.is_empty() {
            return Ok(());
        }
        let volumes = image_volumes(backend, config).await?;
        let Some(mount) = mounts.iter().find(|it| holds_data(it, volumes.as_deref())) else {
            return Ok(());
        };
        let message = format!(
            "every copy would keep its data at {} in the host's {}, which no checkpoint holds; leave out that mount, or make it read-only",
            mount.guest,
            mount.host.display()
        );
        Err(Error::new(ErrorKind::MountInUse, message))
    }

    /// A copy for a pool, whose sandboxes share every mount but those that hold a server's data.
    pub(crate) async fn restore_spare(
        self: &Arc<Self>,
        checkpoint: &Checkpoint,
    ) -> Result<Sandbox> {
        let backend = self.home.backends.for_restore(&checkpoint.location)?;
        self.refuse_data_mounts(&*backend, &checkpoint.config).await?;
        self.restore_until(checkpoint, &RestoreOptions::default().share_mounts(), Until::Ready)
            .await
    }

    /// Records a copy with `claim`, unless it would write where a running sandbox does.
    ///
    /// A mount that `options` name is the caller's own choice.
    pub(super) async fn claim_copy(
        self: &Arc<Self>,
        claim: impl Future<Output = Result<Sandbox>>,
        checkpoint: &Checkpoint,
        options: &RestoreOptions,
    ) -> Result<Sandbox> {
        let inherited = options.unreplaced(&checkpoint.config);
        if options.share_mounts || writable(&inherited).next().is_none() {
            return claim.await;
        } else if is_seed(checkpoint) {
            self.refuse_data_mounts(
                &*self.home.backends.for_restore(&checkpoint.location)?,
                &inherited,
            )
            .await?;
            return claim.await;
        }
        // Without the lock, two concurrent restores would not see each other.
        let _lock = NamedLock::take(&self.home, "mounts").await?;
        let rivals = self.check_copy(&check_host(&inherited)?).await?;
        let sandbox = claim.await?;
        sandbox.note_rivals(rivals).await.map(|()| sandbox)
    }

    /// Refuses a copy that would write where a running sandbox does. Returns the stopped ones that do.
    pub(crate) async fn check_copy(self: &Arc<Self>, config: &Config) -> Result<Vec<Id>> {
        let sharers = self.sharers(&mounts_of(config), &[]).await?;
        self.require_idle(sharers).await.map_err(|error| match error.kind() {
            ErrorKind::MountInUse => error.advising(Remedy::ShareMounts),
            _ => error,
        })
    }

    /// Refuses a boot while a sandbox runs that is recorded as writing to the same host files.
    pub(crate) async fn check_rivals(self: &Arc<Self>, own: &SandboxRecord) -> Result<()> {
        let mut sharers = self.sharers(&mounts_of(&own.config), &[own.id]).await?;
        sharers
            .retain(|it| own.rivals.contains(&it.record.id) || it.record.rivals.contains(&own.id));
        match self.first_running(&sharers).await? {
            Some(sharer) => Err(sharer.refusal().noting("stop that sandbox first")),
            None => Ok(()),
        }
    }

    async fn sharers(&self, mounts: &[Mount], except: &[Id]) -> Result<Vec<MountUser>> {
        if mounts.is_empty() {
            return Ok(Vec::new());
        }
        let mut sharers = Vec::new();
        // A record that cannot be read might be a sharer's, so that is an error.
        for record in self.home.store(Store::sandboxes).await? {
            let record = record?;
            for theirs in writable(&record.config).filter(|_| !except.contains(&record.id)) {
                for ours in mounts.iter().filter(|ours| share_files(ours, theirs)) {
                    let (record, ours, theirs) = (record.clone(), ours.clone(), theirs.clone());
                    sharers.push(MountUser { record, ours, theirs });
                }
            }
        }
        Ok(sharers)
    }

    /// Returns their ids.
    async fn require_idle(self: &Arc<Self>, sharers: Vec<MountUser>) -> Result<Vec<Id>> {
        if let Some(sharer) = self.first_running(&sharers).await? {
            return Err(sharer.refusal());
        }
        Ok(sharers.iter().map(|sharer| sharer.record.id).collect())
    }

    async fn first_running<'a>(
        self: &Arc<Self>,
        sharers: &'a [MountUser],
    ) -> Result<Option<&'a MountUser>> {
        for sharer in sharers {
            self.home.removals.wait_for_name(&sharer.record.name).await;
            let (other, id) = (self.attach(sharer.record.clone())?, sharer.record.id);
            let Some(info) = unless(ErrorKind::NotFound, other.inspect().await)? else { continue };
            let is_running = match info.state {
                State::Running | State::Paused => true,
                // Its owner is still making it.
                State::Starting | State::Missing => {
                    self.home.store(move |store| store.has_live_owner(id)).await?
                }
                _ => false,
            };
            // One that is locked may be starting, or between the two halves of a rollback.
            if is_running || other.try_lock().await?.is_none() {
                return Ok(Some(sharer));
            }
        }
        Ok(None)
    }

    async fn shares_data(&self, own: &SandboxRecord, sharer: &MountUser) -> Result<bool> {
        let MountUser { record, ours, theirs } = sharer;
        for (record, mount) in [(own, ours), (record, theirs)] {
            let backend = self.home.backends.at(&record.location)?;
            if holds_data(mount, image_volumes(&*backend, &record.config).await?.as_deref()) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

impl SandboxHandle {
    async fn note_rivals(&self, rivals: Vec<Id>) -> Result<()> {
        if !rivals.is_empty() {
            self.update(|record| record.rivals = rivals).await?;
        }
        Ok(())
    }
}

/// The writable mounts that hold files. A socket or a device is made to be shared.
fn mounts_of(config: &Config) -> Vec<Mount> {
    writable(config).filter(|it| it.host.is_dir() || it.host.is_file()).cloned().collect()
}

/// `None` if the backend no longer has the image, as after an import.
async fn image_volumes(backend: &dyn Backend, config: &Config) -> Result<Option<Vec<GuestPath>>> {
    Ok(backend.image(&config.image).await?.map(|image| image.volumes))
}

/// Where the image's volumes are not known, any mount may.
fn holds_data(mount: &Mount, volumes: Option<&[GuestPath]>) -> bool {
    volumes.is_none_or(|volumes| volume_under(mount, volumes).is_some())
}
