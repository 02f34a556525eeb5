//! The value that holds the backends, the home folder and the timeouts.

mod backends;
mod build;
mod builder;
mod checkpoints;
mod cleanup;
mod egress;
mod history;
mod host;
mod mounts;
mod network;
#[cfg(feature = "oci")]
mod registries;
mod removals;
mod start;
mod turn;
mod unstarted;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use backends::Backends;
use builder::CustomChecks;
use checkpoint_registry::store::{Store, StoreError};
use checkpoint_registry::{Id, Location, SandboxRecord};
use futures_util::{StreamExt, stream};
use host_system::files::real_path;
use removals::Removals;
use sandbox_backend::background::blocking;
use sandbox_backend::{Backend, Capabilities, Instance, Reporter, SecretValues};
use sandbox_spec::Namespace;

use crate::watcher::Watcher;
use crate::{Error, ErrorKind, Remedy, Result, Sandbox, SandboxInfo, Timeouts};

pub use backends::BackendStatus;
pub use builder::ClientBuilder;
pub(crate) use builder::CustomCheck;
pub(crate) use checkpoints::{SEED_PREFIX, check_restore, require_state, take_surroundings};
pub use cleanup::Pruned;
pub(crate) use cleanup::Unnamed;
pub(crate) use history::newest;
pub(crate) use host::check_host;
pub use network::Network;
pub(crate) use turn::{Turn, make_folder};

/// Starts, finds and restores sandboxes. Clones are cheap, and work on any runtime.
#[derive(Debug, Clone)]
pub struct Client(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    store: Store,
    namespace: Namespace,
    timeouts: Timeouts,
    progress: Reporter,
    backends: Backends,
    checks: CustomChecks,
    secrets: SecretValues,
    #[cfg(feature = "oci")]
    registries: registries::Registries,
    watcher: Watcher,
    /// The first start removes what killed owners left.
    has_swept: AtomicBool,
    removals: Removals,
}

/// What could be read, and what is wrong with the rest.
#[derive(Debug)]
#[non_exhaustive]
pub struct Listing<T> {
    /// The items.
    pub items: Vec<T>,
    /// One error for each item that is left out.
    pub problems: Vec<Error>,
}

impl<T, E: Into<Error>> FromIterator<Result<T, E>> for Listing<T> {
    fn from_iter<I: IntoIterator<Item = Result<T, E>>>(results: I) -> Self {
        let mut problems = Vec::new();
        let items = results
            .into_iter()
            .filter_map(|result| result.map_err(|error| problems.push(error.into())).ok())
            .collect();
        Self { items, problems }
    }
}

impl Client {
    /// A client with the settings of the environment, on a backend that was seen to work.
    pub async fn connect() -> Result<Self> {
        Self::builder().connect().await
    }

    /// A client with settings of your own.
    pub fn builder() -> ClientBuilder {
        ClientBuilder::default()
    }

    /// The folder that holds all state.
    pub fn home(&self) -> &Path {
        self.0.store.home()
    }

    /// The namespace of checkpoint names.
    pub fn namespace(&self) -> &Namespace {
        &self.0.namespace
    }

    /// The name of the backend that new sandboxes start on.
    pub async fn backend_name(&self) -> Result<String> {
        Ok(self.backend().await?.location().backend)
    }

    /// What sets that backend apart.
    pub async fn capabilities(&self) -> Result<Capabilities> {
        Ok(self.backend().await?.capabilities())
    }

    /// Whether each backend can start a sandbox here.
    pub async fn doctor(&self) -> Vec<BackendStatus> {
        self.0.backends.survey().await
    }

    /// Loads a `docker save` or OCI archive, and returns the names of its images.
    pub async fn load_image(&self, archive: impl AsRef<Path>) -> Result<Vec<String>> {
        let archive = real_path(archive.as_ref()).map_err(Error::at(archive.as_ref()))?;
        self.progress().step(format!("loading {}", archive.display()));
        self.backend().await?.load_image(&archive).await.map_err(|error| match error.kind() {
            ErrorKind::Backend | ErrorKind::Io => error
                .context(format_args!("cannot load {}", archive.display()))
                .noting("give a file that `docker save` wrote, or an OCI archive"),
            _ => error,
        })
    }

    /// Attaches to a sandbox without owning it: dropping the result leaves it as it is.
    ///
    /// Where ports are forwarded, the handle opens them at its first [`Sandbox::address`].
    pub async fn get(&self, name: impl AsRef<str>) -> Result<Sandbox> {
        let name = name.as_ref().parse()?;
        self.removals().wait_for_name(&name).await;
        let absent = Error::new(ErrorKind::NotFound, format!("there is no sandbox {name}"))
            .advising(Remedy::ListSandboxes);
        let sandbox =
            self.attach(self.store(move |store| store.sandbox(&name)).await?.ok_or(absent)?)?;
        // A backend that cannot answer must not keep the caller from its handle.
        if sandbox.refresh_ports().await.is_err() {
            sandbox.doubt_ports();
        }
        // Another process may carry them already, and a sandbox that is down needs none.
        let expected = [ErrorKind::PortInUse, ErrorKind::NotRunning, ErrorKind::NotFound];
        if let Err(error) = sandbox.relay_host_ports().await
            && !expected.contains(&error.kind())
        {
            tracing::warn!("{} may not reach its host ports: {error}", sandbox.name());
        }
        Ok(sandbox)
    }

    /// Every sandbox of this home, by name. One that this client is removing is left out.
    pub async fn list(&self) -> Result<Listing<SandboxInfo>> {
        self.list_labelled(&[]).await
    }

    /// The sandboxes that have all of these labels. A value of `None` matches any.
    pub async fn list_labelled(
        &self,
        labels: &[(&str, Option<&str>)],
    ) -> Result<Listing<SandboxInfo>> {
        let is_wanted = |record: &SandboxRecord| {
            labels.iter().all(|(key, wanted)| {
                record
                    .config
                    .labels
                    .get(key)
                    .is_some_and(|value| wanted.is_none_or(|wanted| wanted == value))
            })
        };
        let mut records = self.staying_sandboxes().await?;
        records.retain(|record| record.as_ref().map_or(true, is_wanted));
        let inspections: Vec<_> = records.into_iter().map(|record| self.describe(record)).collect();
        Ok(stream::iter(inspections).buffered(8).collect::<Vec<_>>().await.into_iter().collect())
    }

    /// The records, without those that this client is removing.
    async fn staying_sandboxes(&self) -> Result<Vec<Result<SandboxRecord, StoreError>>> {
        // In this order, a removal that ends in between is not missed.
        let leaving = self.removals().leaving();
        let mut records = self.store(Store::sandboxes).await?;
        records.retain(|record| !record.as_ref().is_ok_and(|record| leaving.contains(&record.id)));
        Ok(records)
    }

    async fn describe(&self, record: Result<SandboxRecord, StoreError>) -> Result<SandboxInfo> {
        let sandbox = self.attach(record?)?;
        sandbox.inspect().await.map_err(|error| error.context(sandbox.name()))
    }

    /// Waits until the sandboxes and networks whose guards were dropped are gone.
    pub async fn settle(&self) {
        self.removals().wait_for_all().await;
    }

    pub(crate) fn removals(&self) -> &Removals {
        &self.0.removals
    }

    pub(crate) fn attach(&self, record: SandboxRecord) -> Result<Sandbox> {
        Ok(Sandbox::new(self.clone(), self.0.backends.at(&record.location)?, record, None))
    }

    pub(crate) async fn backend(&self) -> Result<Arc<dyn Backend>> {
        self.0.backends.preferred().await
    }

    /// The backend that can restore what was saved at `location`, unless the user chose another.
    pub(crate) fn backend_for(&self, location: &Location) -> Result<Arc<dyn Backend>> {
        self.0.backends.for_restore(location)
    }

    pub(crate) fn backend_at(&self, location: &Location) -> Result<Arc<dyn Backend>> {
        self.0.backends.at(location)
    }

    pub(crate) fn watcher(&self) -> &Watcher {
        &self.0.watcher
    }

    pub(crate) fn custom_check(&self, name: &str) -> Result<&CustomCheck> {
        self.0.checks.get(name).ok_or_else(|| {
            let advice = "define it with `ClientBuilder::ready_check`";
            Error::new(
                ErrorKind::Unsupported,
                format!("this client has no readiness check {name:?}; {advice}"),
            )
        })
    }

    pub(crate) fn timeouts(&self) -> &Timeouts {
        &self.0.timeouts
    }

    pub(crate) fn progress(&self) -> &Reporter {
        &self.0.progress
    }

    pub(crate) fn instance(&self, record: SandboxRecord) -> Instance {
        let folder = self.0.store.sandbox_folder(record.id);
        Instance::new(record, folder).with_secrets(self.0.secrets.clone())
    }

    /// Where the sandboxes that wait in a shared pool of this artifact are listed.
    pub(crate) fn pool_folder(&self, artifact: Id) -> PathBuf {
        self.home().join("pools").join(artifact.to_string())
    }

    pub(crate) async fn store<T: Send + 'static>(
        &self,
        call: impl FnOnce(&Store) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T> {
        let client = self.clone();
        blocking(move || call(&client.0.store)).await
    }
}
