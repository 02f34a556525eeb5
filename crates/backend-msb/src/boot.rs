//! Booting, stopping and removing a microVM, with recovery driven by the pure policy.

use checkpoint_registry::{Id, Scope};
use msb_classify::reply::{self, Status};
use msb_classify::{Cause, Failure, Recovery, Step, port_conflict};
use msb_cmd::{Boot, Invocation, Refusal, sandbox};
use sandbox_backend::host::{agent_socket, denied_addresses};
use sandbox_backend::{Error, ErrorKind, Instance, Result, Saved, State, unless};
use sandbox_spec::{Config, Labels, PullPolicy, SandboxName};

use crate::calls::note_retry;
use crate::errors::{failed, refused, unreadable};
use crate::machine_name::{machine, rename_machine};
use crate::{Launcher, Msb, ports, snapshot};

/// msb stores only the names of a machine's secrets, and reads their values at each boot.
fn with_secrets(call: Invocation, sandbox: &Instance) -> Result<Invocation> {
    let mut secrets = sandbox.record.config.secrets.iter();
    secrets.try_fold(call, |call, secret| {
        call.secret(secret, sandbox.secret_value(secret)?).map_err(refused)
    })
}

impl Msb {
    pub(super) async fn boot(
        &self,
        sandbox: &mut Instance,
        saved: Option<Saved<'_>>,
    ) -> Result<()> {
        let snapshot = saved.map(|saved| snapshot::find(saved.folder)).transpose()?;
        let is_from_disk = saved.is_some_and(|saved| saved.artifact.scope == Scope::Disk);
        let drops_memory = !is_from_disk && saved.is_some_and(|saved| saved.disk_only);
        let socket = sandbox.record.config.ssh_agent.then(agent_socket).transpose()?;
        let addresses = denied_addresses(&sandbox.record.config)?;
        let call = |name: &SandboxName, config: &Config| {
            let boot = Boot::new(name, config).agent_socket(socket.as_deref());
            let boot = boot.host_addresses(&addresses);
            let call = match &snapshot {
                None => boot.create(),
                Some(snapshot) if is_from_disk => boot.restore_disk(snapshot),
                Some(snapshot) if drops_memory => boot.restore_cold(snapshot),
                Some(snapshot) => boot.restore(snapshot),
            }?;
            // msb otherwise refuses a restore that names no source for a recorded mount.
            Ok(match saved.is_some_and(|saved| saved.without_mounts) {
                true => call.word("--allow-missing-resources"),
                false => call,
            })
        };
        self.boot_with(sandbox, snapshot.is_none(), call).await?;
        if is_from_disk || drops_memory { self.amend(sandbox).await } else { Ok(()) }
    }

    /// Gives a restored machine what `restore` has no flag for. Nothing from its disk has run yet.
    async fn amend(&self, sandbox: &Instance) -> Result<()> {
        let calls = Boot::new(&machine(sandbox)?, &sandbox.record.config).amendments();
        if calls.is_empty() {
            return Ok(());
        }
        self.power_off(sandbox).await?;
        for call in &calls {
            self.call(call).await?;
        }
        self.power_on(sandbox).await
    }

    /// Boots with the call that `build` makes for a machine name and a spec whose ports are chosen.
    pub(crate) async fn boot_with(
        &self,
        sandbox: &mut Instance,
        from_image: bool,
        build: impl Fn(&SandboxName, &Config) -> Result<Invocation, Refusal>,
    ) -> Result<()> {
        let wanted = sandbox.record.config.clone();
        // Only a restore breaks away. A create may have secrets, which no launch can carry.
        let launcher = self.runner.launcher().filter(|_| !from_image);
        let mut next_launcher = None;
        let mut recovery = Recovery::boot()
            .may_leave_job(launcher.is_some())
            .image_pullable(from_image && wanted.pull != PullPolicy::Never)
            .ports_movable(wanted.ports.iter().any(|port| port.host.is_none()));
        let mut config = wanted.clone();
        config.ports = ports::choose(&wanted.ports, &sandbox.record.ports)?;
        loop {
            let name = machine(sandbox)?;
            let call = build(&name, &config).map_err(refused)?;
            // A restored machine has no secrets until its second boot.
            let call = if from_image { with_secrets(call, sandbox)? } else { call };
            let tried = self.try_boot(&call, sandbox, &config, next_launcher.take()).await?;
            let Some(failure) = tried else {
                sandbox.record.ports = config.ports;
                return Ok(());
            };
            let step = recovery.next(&failure);
            if step != Step::GiveUp {
                note_retry(&failure, step);
                // A failed boot can leave a stopped record, and this name is ours alone.
                self.remove_machine(sandbox).await?;
            }
            match step {
                Step::Wait(pause) | Step::RemoveAndRetry(pause) => tokio::time::sleep(pause).await,
                Step::FreshName(pause) => {
                    rename_machine(sandbox)?;
                    tokio::time::sleep(pause).await;
                }
                Step::LaunchOutsideJob => {
                    rename_machine(sandbox)?;
                    next_launcher = launcher.as_deref();
                }
                Step::NewPorts => config.ports = ports::choose(&wanted.ports, &[])?,
                // A pull replaces the cached layers. A removal first could lose an image that was loaded.
                Step::HealImage
                    if self.transfer(&msb_cmd::image::pull(&config.image)).await.is_ok() => {}
                _ if matches!(failure.cause(), Cause::SocketPathTooLong { .. }) => {
                    return Err(failed(failure).context(format_args!(
                        "MSB_HOME ({}) is too long",
                        self.runner.endpoint()
                    )));
                }
                _ => return Err(failed(failure)),
            }
        }
    }

    async fn try_boot(
        &self,
        call: &Invocation,
        sandbox: &Instance,
        config: &Config,
        launcher: Option<&dyn Launcher>,
    ) -> Result<Option<Failure>> {
        let name = &machine(sandbox)?;
        let booted = match launcher {
            Some(launcher) => self.attempt_outside_job(launcher, call, sandbox).await?,
            None => self.attempt(call, self.timeouts.boot).await?.map(drop),
        };
        match booted {
            Err(failure) => Ok(Some(failure)),
            Ok(()) if config.ports.is_empty() => Ok(None),
            // msb boots on when it cannot bind a port, and says so only in this log.
            Ok(()) => match self.runner.system_log(name) {
                Some(log) => Ok(port_conflict(&log)),
                None => Ok(port_conflict(&self.call(&sandbox::system_log(name)).await?.stdout)),
            },
        }
    }

    /// Boots a machine anew, on the ports that it has had since it was made.
    pub(super) async fn reboot(&self, sandbox: &Instance) -> Result<()> {
        if self.machine_state(sandbox).await? == State::Running {
            self.power_off(sandbox).await?;
        }
        self.power_on(sandbox).await
    }

    async fn power_on(&self, sandbox: &Instance) -> Result<()> {
        ports::choose(&sandbox.record.ports, &[])?;
        let call = with_secrets(sandbox::start(&machine(sandbox)?), sandbox)?;
        self.persist(&call, self.timeouts.boot).await?.map(drop).map_err(failed)
    }

    /// Returns whether the machine had to be killed.
    pub(super) async fn power_off(&self, sandbox: &Instance) -> Result<bool> {
        let name = machine(sandbox)?;
        let seconds = (self.timeouts.call / 2).as_secs().max(1);
        match self.persist(&sandbox::stop(&name, seconds), self.timeouts.call).await? {
            Ok(_) => Ok(false),
            Err(failure) if *failure.cause() == Cause::StopTimeout => {
                self.call(&sandbox::kill(&name)).await.map(|_| true)
            }
            Err(failure) => Err(failed(failure)),
        }
    }

    pub(super) async fn remove_machine(&self, sandbox: &Instance) -> Result<()> {
        let names = match machine(sandbox) {
            Ok(name) => vec![name],
            Err(unknown) => self.search_machines(sandbox, unknown).await?,
        };
        for name in &names {
            unless(ErrorKind::NotFound, self.call(&sandbox::remove(name)).await)?;
        }
        Ok(())
    }

    /// The machines whose names have the sandbox's id, for when its note is unreadable or damaged.
    async fn search_machines(
        &self,
        sandbox: &Instance,
        unknown: Error,
    ) -> Result<Vec<SandboxName>> {
        let listed = self.call(&sandbox::list(&Labels::default())).await?;
        let listed = reply::sandboxes(&listed.stdout)
            .map_err(unreadable)?
            .into_iter()
            .map(|machine| machine.name);
        let id = format!("-{}", sandbox.record.id);
        let (ours, others): (Vec<_>, Vec<_>) = listed.partition(|name| name.contains(&id));
        // Older releases put no id in a fresh name, so a machine with a similar name may be this sandbox's.
        let stem = format!("{:.40}-", sandbox.record.name);
        let is_similar =
            |name: &&String| name.strip_prefix(&stem).is_some_and(|it| it.parse::<Id>().is_ok());
        match others.iter().find(is_similar).filter(|_| ours.is_empty()) {
            Some(name) => Err(unknown.noting(format_args!(
                "if its machine is {name}, run `msb rm --force {name}`; if not, delete that file"
            ))),
            None => ours.iter().map(|name| Ok(name.parse()?)).collect(),
        }
    }

    /// The state of the microVM, whatever its workload is doing.
    pub(super) async fn machine_state(&self, sandbox: &Instance) -> Result<State> {
        let printed =
            unless(ErrorKind::NotFound, self.call(&sandbox::status(&machine(sandbox)?)).await)?;
        Ok(
            match printed
                .map(|printed| reply::status(&printed.stdout).map_err(unreadable))
                .transpose()?
                .map(|machine| machine.status)
            {
                None => State::Missing,
                Some(Status::Running) => State::Running,
                Some(Status::Paused) => State::Paused,
                Some(Status::Created | Status::Starting) => State::Starting,
                Some(_) => State::Exited(None),
            },
        )
    }
}
