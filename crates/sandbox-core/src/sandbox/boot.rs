//! From a recorded sandbox to a ready one.

use checkpoint_registry::store::Lease;
use checkpoint_registry::{Artifact, Evidence, Mismatch, Outcome, Scope};

use super::{OnAttach, Sandbox, State};
use crate::backend::{Instance, Saved};
use crate::guest::{FAILED, script};
use crate::{Error, ErrorKind, Exec, Result};

impl Sandbox {
    /// Has the backend make it, from its image or from saved state. A failure removes it.
    pub(crate) async fn create(self, saved: Option<(Artifact, Lease)>) -> Result<Self> {
        self.create_attached(saved, None).await
    }

    pub(crate) async fn create_attached(
        self,
        saved: Option<(Artifact, Lease)>,
        on_attach: Option<OnAttach<'_>>,
    ) -> Result<Self> {
        let verb = if saved.is_some() { "restoring" } else { "starting" };
        self.client.progress().step(format!("{verb} {}", self.name));
        let scope = saved.as_ref().map(|(artifact, _)| artifact.scope.clone());

        // A removal that overtook the creation would find nothing, so the guard travels with it.
        let client = self.client.clone();
        let (mut sandbox, created) = client
            .finish_guarded(async move {
                let saved = saved
                    .as_ref()
                    .map(|(artifact, lease)| Saved { artifact, folder: lease.folder() });
                let created = self.make(saved).await;
                Ok((self, created))
            })
            .await?;

        let was_made = created.is_ok();
        let ready = async {
            created?;
            let outcome = match &scope {
                Some(Scope::Full(before)) => sandbox.observe(before, Evidence::judge).await?,
                _ => Outcome::ColdBooted,
            };
            for copy in &sandbox.instance().record.config.copies {
                sandbox.guest().copy_in(copy).await?;
            }
            sandbox.bring_up_attached(outcome, on_attach).await.map(|()| outcome)
        };
        match ready.await {
            Ok(outcome) => {
                sandbox.outcome = scope.map(|_| outcome);
                Ok(sandbox)
            }
            Err(error) => {
                let is_removed = sandbox.is_removed(was_made).await;
                let error = if is_removed { sandbox.instance().removed() } else { error };
                let _logged = sandbox.remove().await;
                Err(error)
            }
        }
    }

    /// Whether another process has removed it, which can fail any step in any way.
    async fn is_removed(&self, was_made: bool) -> bool {
        // A removal holds the lock until the record is gone.
        drop(self.lock().await);
        self.reload().await.is_err_and(|error| error.kind() == ErrorKind::NotFound)
            || (was_made && matches!(self.state().await, Ok(State::Missing)))
    }

    pub(super) async fn make(&self, saved: Option<Saved<'_>>) -> Result<()> {
        let mut instance = Instance::clone(&self.instance());
        self.backend.create(&mut instance, saved).await?;
        self.note_ports(instance).await
    }

    /// Whether the guest resumed, going by what it shows now and showed before the capture.
    pub(super) async fn observe(
        &self,
        before: &Evidence,
        judge: fn(&Evidence, &Evidence) -> Result<Outcome, Mismatch>,
    ) -> Result<Outcome> {
        judge(before, &self.guest().evidence(None).await?).map_err(|mismatch| {
            Error::new(
                ErrorKind::EvidenceMismatch,
                format!("{mismatch}; the saved state was kept, so try again"),
            )
        })
    }

    /// Starts what a cold boot has lost, and waits until the sandbox is ready.
    pub(super) async fn bring_up(&self, outcome: Outcome) -> Result<()> {
        self.bring_up_attached(outcome, None).await
    }

    async fn bring_up_attached(
        &self,
        outcome: Outcome,
        on_attach: Option<OnAttach<'_>>,
    ) -> Result<()> {
        if outcome == Outcome::Resumed {
            return self.await_resumed().await;
        }
        crate::egress::enforce_requirement(self).await?;
        self.mark_log().await?;
        self.launch(on_attach).await?;

        let commands = self.instance().record.config.on_boot.clone();
        let commands = || {
            commands.iter().zip(1..).map(|(command, number)| (command, format!("on-boot-{number}")))
        };
        let failed = |script: &str, error: Error| {
            Error::new(
                ErrorKind::OnBootFailed,
                format!("the on-boot command {script:?} failed: {error}"),
            )
        };
        for (command, name) in commands() {
            self.run_on_boot(command, &name)
                .await
                .map_err(|error| failed(&command.script, error))?;
        }
        self.await_ready().await?;
        // A background command fails the start only if it has failed by now.
        for (command, name) in commands().filter(|(command, _)| command.background) {
            let verdict = self
                .guest()
                .run(script(&format!("sleep 0.2\n{FAILED}"), &[&name, &log_of(&name)]))
                .await;
            verdict
                .and_then(crate::Output::ensure_success)
                .map_err(|error| failed(&command.script, error))?;
        }
        Ok(())
    }

    async fn run_on_boot(&self, command: &sandbox_spec::OnBoot, name: &str) -> Result<()> {
        self.client.progress().step(format!("running {name} in {}", self.name));
        if command.background {
            let (log, argv) =
                (log_of(name), [crate::guest::SHELL, "-c", &command.script].map(str::to_owned));
            return self.guest().detach(name, [&log, &log], command.user.as_ref(), &argv).await;
        }
        let mut exec = Exec::shell(&command.script);
        if let Some(user) = &command.user {
            exec = exec.user(user);
        }
        self.guest()
            .run(exec.timeout(self.client.timeouts().boot))
            .await?
            .ensure_success()
            .map(drop)
    }
}

fn log_of(name: &str) -> String {
    format!("/tmp/sandkeep-{name}.log")
}
