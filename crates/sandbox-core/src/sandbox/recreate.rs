//! Saving all of a sandbox's state before its machine is removed.

use checkpoint_registry::lifecycle::Step;

use super::capture::Then;
use super::{Capture, SandboxHandle};
use crate::{Checkpoint, Outcome, Remedy, Result, State};

impl SandboxHandle {
    /// Saves all of its state, then removes it. If the save fails, it is untouched.
    pub async fn checkpoint_and_remove(&self) -> Result<Checkpoint> {
        self.require_full_checkpoints()?;
        let (lock, _) = self.begin(Step::Capture).await?;
        let save_and_remove = |sandbox: Self| async move {
            let is_running = sandbox.state().await? == State::Running;
            let capture = if is_running { Capture::full() } else { Capture::disk() };
            let saved = sandbox.save(capture, Then::End).await?.checkpoint;
            sandbox.destroy().await.map_err(|error| {
                let held = format_args!("the checkpoint {} holds the state", saved.name);
                error
                    .noting(held)
                    .advising(Remedy::Restore(saved.name.clone(), saved.source.clone()))
            })?;
            Ok(saved)
        };
        self.finish_locked(&lock, save_and_remove).await
    }

    /// Saves it, and makes it anew from that state. It keeps its name, ports and history.
    ///
    /// If the save fails it is untouched. If the restore fails, or this process is killed, it is
    /// left hibernating with that state.
    pub async fn recreate(&self) -> Result<()> {
        self.require_full_checkpoints()?;
        let (lock, _) = self.begin(Step::Capture).await?;
        self.check_can_boot(&self.instance().record.config).await?;
        let held = lock.clone();
        let recreate = |sandbox: Self| async move {
            let saved =
                sandbox.save_as_hibernation(sandbox.state().await? == State::Running).await?;
            sandbox.note_unready(Outcome::Resumed)?;
            let outcome = sandbox.make_from(&saved).await.map_err(|error| {
                error.noting(format_args!("{} hibernates with its state; wake it", sandbox.name))
            })?;
            sandbox.run_until_ready(&held, outcome).await.map(|()| outcome)
        };
        self.set_outcome(Some(self.finish_locked(&lock, recreate).await?));
        Ok(())
    }
}
