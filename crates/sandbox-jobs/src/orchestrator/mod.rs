//! One job's sandbox, from provisioning to teardown.

#[cfg(feature = "relay")]
mod relay;

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use sandbox_error::Result;
use sandbox_io::background::within;
use sandbox_spec::GuestPath;
use tokio::sync::Mutex;

use crate::relay::Report;
use crate::session::Session;
use crate::{Bundle, Provider, Provision, Run, Runtime, Script};

/// Runs one job in one sandbox. Its methods can be called from several tasks at once.
pub struct Orchestrator {
    runtime: Arc<dyn Runtime>,
    sessions: Mutex<HashMap<String, Session>>,
    /// Those that were started here and not yet stopped.
    #[cfg(feature = "relay")]
    mounts: Mutex<Vec<relay_mount::Mount>>,
}

impl Orchestrator {
    /// Starts a sandbox for the job.
    pub async fn provision(provider: &dyn Provider, request: Provision) -> Result<Self> {
        let limit = request.timeout.unwrap_or(Duration::MAX);
        Ok(Self::over(within(limit, "provisioning", provider.provision(&request)).await?.into()))
    }

    /// Runs the job in a sandbox that you already have.
    pub fn attach(runtime: impl Runtime) -> Self {
        Self::over(Arc::new(runtime))
    }

    fn over(runtime: Arc<dyn Runtime>) -> Self {
        Self {
            runtime,
            sessions: Mutex::default(),
            #[cfg(feature = "relay")]
            mounts: Mutex::default(),
        }
    }

    /// Uploads each entry in turn, after checking that all of them can be found.
    pub async fn upload(&self, bundle: Bundle) -> Result<()> {
        bundle.check().await?;
        for (to, source) in &bundle.entries {
            self.runtime.upload(source, to).await?;
        }
        Ok(())
    }

    /// Reads a file from the guest.
    pub async fn download(&self, path: &str) -> Result<Vec<u8>> {
        path.parse::<GuestPath>()?;
        self.runtime.download(path).await
    }

    /// Runs a script to its end. On our sandboxes and in a session, dropping the future kills it.
    pub async fn run(&self, script: impl Into<Script>) -> Result<Run> {
        let mut script = script.into();
        match script.session.take() {
            Some(name) => self.session(&name).await?.run(script).await,
            None => Run::timed(script.run_once(&*self.runtime)).await,
        }
    }

    async fn session(&self, name: &str) -> Result<Session> {
        let mut sessions = self.sessions.lock().await;
        let session = match sessions.get(name) {
            Some(session) if !session.was_lost() => return Ok(session.clone()),
            _ => Session::open(&*self.runtime).await?,
        };
        sessions.insert(name.into(), session.clone());
        Ok(session)
    }

    /// Ends a session, with the script that it is running and its background processes.
    pub async fn close_session(&self, name: &str) {
        let session = self.sessions.lock().await.remove(name);
        join_all(session.map(Session::close)).await;
    }

    /// Closes the sessions, stops the mounts that are still running, and removes the sandbox.
    ///
    /// Returns those mounts' reports. If one cannot be stopped the sandbox is left, with its drafts.
    pub async fn tear_down(&self) -> Result<Vec<Report>> {
        let sessions = std::mem::take(&mut *self.sessions.lock().await);
        join_all(sessions.into_values().map(Session::close)).await;
        #[cfg(feature = "relay")]
        return self.stop_mounts_and_remove().await;
        #[cfg(not(feature = "relay"))]
        self.runtime.tear_down().await.map(|()| Vec::new())
    }
}

impl fmt::Debug for Orchestrator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Orchestrator").finish_non_exhaustive()
    }
}
