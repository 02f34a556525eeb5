//! Sandboxes that reach each other by name.

use checkpoint_registry::store::Lock;
use checkpoint_registry::{Id, NetworkRecord};
use sandbox_backend::background::{finish, random_id};
use sandbox_spec::{NetworkName, VolumeName};

use crate::home::{networks_of, warn_left};
use crate::watcher::then_delete;
use crate::{Client, Result};

/// A network of one's own. It is removed once this is dropped and its last sandbox is gone.
///
/// ```no_run
/// # use sandbox_core::{Client, Ready, Spec};
/// # async fn example(keep: Client) -> sandbox_core::Result<()> {
/// let network = keep.network().await?;
/// let cache = Spec::new("redis:8").network(&network).alias("cache").ready(Ready::port(6379));
/// let _cache = keep.start(cache).await?;
/// let app = keep.start(Spec::new("redis:8").network(&network)).await?;
/// app.exec(["redis-cli", "-h", "cache", "ping"]).await?.ensure_success()?;
/// # Ok(()) }
/// ```
#[derive(Debug)]
pub struct Network {
    client: Client,
    id: Id,
    name: NetworkName,
    owner: Option<Lock>,
}

impl Client {
    /// Makes a new network, for [`Spec::network`](crate::Spec::network) to join.
    pub async fn network(&self) -> Result<Network> {
        let (client, backend) = (self.clone(), self.home.backends.preferred().await?);
        networks_of(&*backend)?;
        self.home
            .removals
            .finish_guarded(None, async move {
                let record = NetworkRecord::new(random_id(), backend.location());
                let (id, name, stored) = (record.id, record.name(), record.clone());
                let insert = client.home.store(move |store| {
                    Ok((store.insert_network(&stored)?, store.network_file(id)))
                });
                let (owner, file) = insert.await?;
                let removal =
                    backend.extras().cleanup.map(|cleanup| cleanup.network_removal(&record));
                client
                    .home
                    .watcher
                    .watch(id, removal.map(|script| then_delete(&script?, &[&file])));
                let network = Network { client, id, name, owner: Some(owner) };
                match networks_of(&*backend)?.create_network(&record).await {
                    Ok(()) => Ok(network),
                    Err(error) => network.release().await.and(Err(error)),
                }
            })
            .await
    }

    /// Fails as [`Client::network`] would on a backend that has no networks, and makes none.
    pub async fn check_networks(&self) -> Result<()> {
        networks_of(&*self.home.backends.preferred().await?).map(drop)
    }
}

impl Network {
    /// Its name in the backend.
    pub fn name(&self) -> &NetworkName {
        &self.name
    }

    /// The name of a volume for its members to share. That is made on first use, and goes with it.
    pub fn volume(&self, name: &str) -> Result<VolumeName> {
        Ok(format!("{}{name}", NetworkRecord::volume_prefix(&self.name)).parse()?)
    }

    /// Leaves it to its detached sandboxes. It goes with the last of them.
    pub fn detach(self) {
        self.client.home.watcher.forget(self.id);
    }

    /// Like a drop, but reports a failure. If sandboxes are still on it, it goes with the last.
    pub async fn remove(self) -> Result<()> {
        self.client.home.removals.wait_for_members(&self.name).await;
        self.release().await
    }

    async fn release(mut self) -> Result<()> {
        self.begin_removal().await
    }

    fn begin_removal(&mut self) -> impl Future<Output = Result<()>> + use<> {
        let (client, id, name) = (self.client.clone(), self.id, self.name.clone());
        let token = client.home.removals.begin(None);
        self.owner = None;
        finish(async move {
            let _token = token;
            client
                .home
                .collect_network(id)
                .await
                .map(drop)
                .inspect_err(|error| warn_left(&name, error))
        })
    }
}

impl AsRef<str> for Network {
    fn as_ref(&self) -> &str {
        self.name.as_str()
    }
}

impl Drop for Network {
    fn drop(&mut self) {
        if self.owner.is_some() {
            drop(self.begin_removal());
        }
    }
}
