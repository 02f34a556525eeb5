//! Adopting a sandbox that an earlier run left running.

use sandbox_backend::unless;
use sandbox_spec::Spec;

use crate::home::NamedLock;
use crate::{Client, Error, ErrorKind, Result, Sandbox, State};

/// Holds the fingerprint of the spec that a reusable sandbox was started from.
const LABEL: &str = "sandkeep-reuse";

impl Client {
    /// Returns the sandbox that an earlier call started from the same spec, or else starts it.
    ///
    /// The same spec means the same image digest, options, mounts and content of copied files.
    /// The sandbox is ready, holds what earlier users left in it, and stays until it is removed.
    pub async fn reuse(&self, spec: Spec) -> Result<Sandbox> {
        let (config, fingerprint) = self.fingerprint(spec, b"", Clone::clone).await?;
        let job = format!("reuse-{fingerprint}");
        let name = config.name.as_ref().map_or_else(|| job.clone(), ToString::to_string);
        let _lock = NamedLock::take(&self.home, &job).await?;

        if let Some(found) = unless(ErrorKind::NotFound, self.get(&name).await)? {
            found.thaw_if_abandoned().await?;
            let info = found.inspect().await?;
            if info.config.labels.get(LABEL) != Some(&fingerprint) {
                let message = format!(
                    "the sandbox {name} was started from another spec; remove it, or choose another name"
                );
                return Err(Error::new(ErrorKind::NameTaken, message));
            }
            match info.state {
                // The process that started it died before it was ready.
                _ if !info.detached => found.remove().await?,
                State::Missing => found.remove().await?,
                State::Paused => return Err(Error::paused(name)),
                State::Running => return found.await_ready().await.map(|()| found),
                _ => return found.start().await.map(|()| found),
            }
        }
        let mut sandbox =
            self.start(Spec::from(config).name(name).label(LABEL, fingerprint)).await?;
        sandbox.detach().await.map(|()| sandbox)
    }
}
