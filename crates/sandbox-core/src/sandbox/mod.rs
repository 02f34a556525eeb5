//! A handle to one sandbox.

mod attached;
mod boot;
mod capture;
mod commands;
mod files;
mod freezing;
mod hibernate;
mod lifecycle;
mod logs;
mod ports;
mod ready;
mod removal;
mod state;
mod steps;

use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

pub use attached::Attached;
pub(crate) use attached::OnAttach;
pub use capture::Capture;
use checkpoint_registry::store::Lock;
use checkpoint_registry::{Outcome, SandboxRecord};
pub use hibernate::{Hibernated, Mechanism, Woken};
pub use logs::Logs;
use sandbox_spec::SandboxName;
pub use state::{NotExecutable, SandboxInfo, State, Stopped};

use crate::backend::{Backend, Instance};
use crate::guest::Guest;
use crate::{Client, Error, ErrorKind, Result};

/// A sandbox. One that was started or restored is removed when this is dropped, unless detached.
pub struct Sandbox {
    pub(crate) client: Client,
    pub(crate) backend: Arc<dyn Backend>,
    name: SandboxName,
    instance: Arc<Mutex<Arc<Instance>>>,
    /// Held by the handle that removes the sandbox.
    owner: Option<Lock>,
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
        let instance = Arc::new(Mutex::new(Arc::new(Instance {
            folder: client.sandbox_folder(&record),
            record,
        })));
        Self { client, backend, name, instance, owner, outcome: None }
    }

    /// Its name.
    pub fn name(&self) -> &SandboxName {
        &self.name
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
        Guest {
            backend: self.backend.clone(),
            instance: self.instance(),
            patience: self.client.timeouts().call,
        }
    }

    /// The guest, once no checkpoint holds it frozen and it is known to be running.
    pub(crate) async fn running(&self) -> Result<Guest> {
        if self.instance().is_frozen() {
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
        Self { client, backend, name, instance, owner: None, outcome: None }
    }

    /// Picks up what other processes have changed.
    async fn reload(&self) -> Result<Arc<Instance>> {
        self.update(|_| {}).await
    }

    pub(crate) async fn update(
        &self,
        change: impl FnOnce(&mut SandboxRecord) + Send + 'static,
    ) -> Result<Arc<Instance>> {
        let (name, old) = (self.name.clone(), self.instance());
        let id = old.record.id;
        let record =
            self.client.store(move |store| store.update_sandbox(&name, id, change)).await?;
        let record = record.ok_or_else(|| {
            Error::new(ErrorKind::NotFound, format!("the sandbox {} has been removed", self.name))
        })?;
        let new = Arc::new(Instance { record, folder: old.folder.clone() });
        *self.instance.lock().unwrap_or_else(PoisonError::into_inner) = new.clone();
        Ok(new)
    }
}
