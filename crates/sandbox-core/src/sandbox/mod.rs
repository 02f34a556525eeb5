//! A handle to one sandbox.

mod attached;
mod boot;
mod capture;
mod commands;
mod diff;
mod files;
mod fork;
mod freezing;
mod gateway;
mod hibernate;
mod host_ports;
mod lifecycle;
mod lineage;
mod logs;
mod pause;
mod ports;
mod ready;
mod recreate;
mod removal;
mod report;
mod rollback;
mod state;
mod steps;
mod together;

use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use checkpoint_registry::store::Lock;
use checkpoint_registry::{Id, Outcome, SandboxRecord};
use sandbox_backend::abilities::Renewal;
use sandbox_backend::{Backend, Forwarding, Guest, Instance};
use sandbox_spec::SandboxName;

use crate::{Client, Error, Result};

use attached::OnAttach;
pub(crate) use boot::{Origin, Until};
pub use capture::{Capture, Taken};
pub use diff::{Compare, Diff};
pub use hibernate::{Hibernated, Mechanism, Woken};
pub(crate) use lineage::Start;
pub use rollback::{Rollback, RolledBack};
pub use state::SandboxInfo;

/// A sandbox. One that was started or restored is removed when this is dropped, unless detached.
pub struct Sandbox {
    pub(crate) client: Client,
    pub(crate) backend: Arc<dyn Backend>,
    name: SandboxName,
    instance: Arc<Mutex<Arc<Instance>>>,
    forwarding: Arc<ports::Access>,
    /// The guest's way to its host ports, where this process carries it.
    relay: Arc<Mutex<Option<Forwarding>>>,
    /// Held by the handle that removes the sandbox.
    owner: Option<Lock>,
    /// The owner's, where the backend ends a sandbox that has none.
    renewal: Option<Renewal>,
    outcome: Option<Outcome>,
}

/// Without its spec, whose env may hold passwords.
impl fmt::Debug for Sandbox {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut shown = f.debug_struct("Sandbox");
        shown.field("name", &self.name).field("backend", &self.backend_name());
        shown.finish_non_exhaustive()
    }
}

impl Sandbox {
    pub(crate) fn new(
        client: Client,
        backend: Arc<dyn Backend>,
        record: SandboxRecord,
        owner: Option<Lock>,
    ) -> Self {
        let name = record.name.clone();
        let instance = Arc::new(Mutex::new(Arc::new(client.instance(record))));
        let (forwarding, relay, renewal, outcome) = Default::default();
        let mut sandbox =
            Self { client, backend, name, instance, forwarding, relay, owner, renewal, outcome };
        sandbox.renew_if_owned();
        sandbox
    }

    /// Its name.
    pub fn name(&self) -> &SandboxName {
        &self.name
    }

    /// Tells it from every other sandbox that has had its name.
    pub fn id(&self) -> Id {
        self.instance().record.id
    }

    /// The name of the backend that runs it.
    pub fn backend_name(&self) -> String {
        self.backend.location().backend
    }

    /// How it came back, if this handle is the result of a restore.
    pub fn outcome(&self) -> Option<Outcome> {
        self.outcome
    }

    pub(crate) fn instance(&self) -> Arc<Instance> {
        self.instance.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// The guest, for steps that know it to be running.
    pub(crate) fn guest(&self) -> Guest {
        Guest::new(self.backend.clone(), self.instance(), self.client.timeouts().call)
    }

    /// The guest, once no checkpoint holds it frozen and it is known to be running.
    pub(crate) async fn running(&self) -> Result<Guest> {
        if self.instance().is_frozen()? {
            drop(self.lock().await?);
        }
        if self.instance().record.hibernation.is_some()
            && self.reload().await?.record.hibernation.is_some()
        {
            return Err(Error::hibernating(&self.name));
        }
        self.backend.require_running(&self.instance()).await?;
        Ok(self.guest())
    }

    /// A handle that does not own the sandbox, for work that outlives its caller.
    pub(crate) fn view(&self) -> Self {
        let (client, backend, name, instance) =
            (self.client.clone(), self.backend.clone(), self.name.clone(), self.instance.clone());
        Self {
            client,
            backend,
            name,
            instance,
            forwarding: self.forwarding.clone(),
            relay: self.relay.clone(),
            owner: None,
            renewal: None,
            outcome: None,
        }
    }

    /// Picks up what other processes have changed.
    async fn reload(&self) -> Result<Arc<Instance>> {
        self.update(|_| {}).await
    }

    pub(crate) async fn update(
        &self,
        change: impl FnOnce(&mut SandboxRecord) + Send + 'static,
    ) -> Result<Arc<Instance>> {
        let (name, id) = (self.name.clone(), self.instance().record.id);
        let record =
            self.client.store(move |store| store.update_sandbox(&name, id, change)).await?;
        let record = record.ok_or_else(|| Error::removed(&self.name))?;
        let new = Arc::new(self.client.instance(record));
        *self.instance.lock().unwrap_or_else(PoisonError::into_inner) = new.clone();
        Ok(new)
    }
}
