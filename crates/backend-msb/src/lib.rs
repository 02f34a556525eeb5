#![doc = include_str!("../README.md")]

mod archives;
mod boot;
mod calls;
mod cleanup;
mod egress;
mod errors;
mod launcher;
mod machine_name;
mod outside_job;
mod ports;
mod runner;
mod snapshot;
mod terminal;
mod workload;

use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use checkpoint_registry::{Id, Location};
use guest_protocol::workload::Log;
use msb_classify::{Recovery, Step, Version, classify, reply};
use sandbox_backend::abilities::{Checkpoints, Diagnostics, Freeze, Ports};
use sandbox_backend::host::local_address;
use sandbox_backend::{
    Backend, Capabilities, Captured, Channel, Error, ErrorKind, ExecRequest, ExecStyle, Extras,
    ImageInfo, Instance, Logs, Pause, Reporter, Result, Saved, State, Stopped, Timeouts,
    async_trait, unless,
};
use sandbox_spec::{Config, ImageRef, Port, Signal};
use tokio::sync::OnceCell;

use crate::errors::{failed, refused, unreadable};
use crate::machine_name::machine;

pub use launcher::{Launcher, WmiLauncher};
pub use msb_classify::{Cause, Failure};
pub use msb_cmd::{Invocation, launch};
pub use runner::{Attach, Program, Runner};

/// This backend's name, in records and in settings.
pub const NAME: &str = "msb";

/// The first release with the security fix "protected sandbox state".
const PROTECTS_STATE: Version = Version::new(0, 7, 12);

/// Runs sandboxes as microVMs, through msb 0.7.8 or later.
#[derive(Debug, Clone)]
pub struct Msb {
    runner: Arc<dyn Runner>,
    timeouts: Timeouts,
    version: Arc<OnceCell<String>>,
    can_boot: Arc<OnceCell<()>>,
}

impl Msb {
    /// The msb that the environment names, with its state in `home` if that is given.
    pub fn open(home: Option<&str>, timeouts: Timeouts) -> Result<Self> {
        let mut program = Program::from_env()?;
        if let Some(home) = home {
            program = program.home(home);
        }
        Ok(Self::new(program, timeouts))
    }

    /// An msb that is run in a way of your own.
    pub fn new(runner: impl Runner + 'static, timeouts: Timeouts) -> Self {
        Self {
            runner: Arc::new(runner),
            timeouts,
            version: Arc::default(),
            can_boot: Arc::default(),
        }
    }
}

#[async_trait]
impl Backend for Msb {
    fn location(&self) -> Location {
        Location::new(NAME, self.runner.endpoint())
    }

    fn capabilities(&self) -> Capabilities {
        let mut can = Capabilities::default();
        can.vm_isolation = true;
        can.reaches_host_ports = true;
        can.full_checkpoints = true;
        can.supervises_workload = true;
        can.exec = ExecStyle::TiedToChannel;
        can
    }

    fn check(&self, config: &Config) -> Result<()> {
        msb_cmd::check(config).map_err(refused)?;
        let hidden = config
            .mounts
            .iter()
            .find(|mount| config.tmpfs.iter().any(|tmpfs| mount.guest.is_within(&tmpfs.guest)));
        let refusal = |guest| {
            Error::new(
                ErrorKind::Unsupported,
                format!("on msb a tmpfs would hide the mount at {guest}; move one"),
            )
        };
        hidden.map_or(Ok(()), |mount| Err(refusal(&mount.guest)))
    }

    async fn probe(&self) -> Result<String> {
        self.require_virtualization().await?;
        self.version().await.map(str::to_owned)
    }

    async fn image(&self, image: &ImageRef) -> Result<Option<ImageInfo>> {
        // The first step of each start, so that no pull comes before "no KVM".
        self.probe().await?;
        let Some(printed) =
            unless(ErrorKind::ImageMissing, self.call(&msb_cmd::image::inspect(image)).await)?
        else {
            return Ok(None);
        };
        let reply::Image { digest, config, .. } =
            reply::image(&printed.stdout).map_err(unreadable)?;
        let mut info = ImageInfo::default();
        (info.digest, info.entrypoint, info.command) = (digest, config.entrypoint, config.cmd);
        info.user = config.user.unwrap_or_default();
        info.workdir = config.working_dir.unwrap_or_default();
        info.stop_signal = config.stop_signal.unwrap_or_default();
        Ok(Some(info))
    }

    async fn pull(&self, image: &ImageRef, _: &Reporter) -> Result<()> {
        self.probe().await?;
        self.transfer(&msb_cmd::image::pull(image)).await.map(drop)
    }

    async fn load_image(&self, archive: &Path) -> Result<Vec<String>> {
        self.version().await?;
        Ok(msb_classify::loaded_images(
            &self.transfer(&msb_cmd::image::load(archive).map_err(refused)?).await?.stderr,
        ))
    }

    async fn create(&self, sandbox: &mut Instance, saved: Option<Saved<'_>>) -> Result<()> {
        self.probe().await?;
        self.boot(sandbox, saved).await?;
        self.prepare_guest(sandbox, Log::Fresh).await
    }

    async fn reset(&self, sandbox: &mut Instance) -> Result<()> {
        self.probe().await?;
        self.reboot(sandbox).await?;
        self.prepare_guest(sandbox, Log::Continued).await
    }

    async fn launch(&self, sandbox: &mut Instance) -> Result<()> {
        self.launch_workload(sandbox).await
    }

    async fn state(&self, sandbox: &Instance) -> Result<State> {
        self.workload_state(sandbox).await
    }

    async fn require_running(&self, sandbox: &Instance) -> Result<()> {
        if self.runner.sees_running(&machine(sandbox)?) {
            return Ok(());
        }
        match self.machine_state(sandbox).await? {
            State::Running => Ok(()),
            State::Paused => Err(Error::paused(&sandbox.record.name)),
            State::Missing => Err(Error::gone(&sandbox.record.name)),
            _ => Err(Error::not_running(&sandbox.record.name)),
        }
    }

    async fn exec(&self, sandbox: &Instance, request: &ExecRequest) -> Result<Channel> {
        self.open_exec(sandbox, request)
    }

    fn exec_refused(&self, outputs: &[String]) -> Result<Duration> {
        let mut recovery = Recovery::call();
        outputs.iter().map(|output| classify(output)).try_fold(Duration::ZERO, |_, failure| {
            match recovery.next(&failure) {
                Step::Wait(pause) => Ok(pause),
                _ => Err(failed(failure)),
            }
        })
    }

    async fn logs(&self, sandbox: &Instance, follow: bool) -> Result<Logs> {
        self.workload_logs(sandbox, follow).await
    }

    async fn wait(&self, sandbox: &Instance) -> Result<Option<i32>> {
        self.await_workload(sandbox).await
    }

    async fn signal(&self, sandbox: &Instance, signal: &Signal) -> Result<()> {
        self.signal_workload(sandbox, signal).await
    }

    async fn halt(&self, sandbox: &Instance, stopped: Stopped) -> Result<Stopped> {
        if self.machine_state(sandbox).await? != State::Running {
            return Ok(stopped);
        }
        self.keep_log_and_code(sandbox, stopped.code).await?;
        Ok(Stopped::new(stopped.code, self.power_off(sandbox).await? || stopped.forced))
    }

    async fn remove(&self, sandbox: &Instance) -> Result<()> {
        self.remove_machine(sandbox).await
    }

    fn extras(&self) -> Extras<'_> {
        Extras::default()
            .archives(self)
            .checkpoints(self)
            .cleanup(self)
            .diagnostics(self)
            .egress(self)
            .freeze(self)
            .ports(self)
    }
}

#[async_trait]
impl Checkpoints for Msb {
    fn check_restorable(&self, config: &Config) -> Result<()> {
        self.check(config).and(msb_cmd::check_disk_restorable(config).map_err(refused))
    }

    fn check_resumable(&self, config: &Config) -> Result<()> {
        self.check(config).and(msb_cmd::check_resumable(config).map_err(refused))
    }

    async fn save(
        &self,
        sandbox: &Instance,
        into: Saved<'_>,
        pause: &dyn Pause,
    ) -> Result<Captured> {
        pause.begin().await?;
        self.snapshot(sandbox, into).await?;
        pause.end().await.map(|()| Captured::default())
    }

    async fn has_artifact(&self, saved: Saved<'_>) -> Result<bool> {
        Ok(snapshot::find(saved.folder).is_ok())
    }

    async fn artifact_bytes(&self, saved: Saved<'_>) -> Result<Option<u64>> {
        saved.folder_bytes().await.map(Some)
    }

    async fn remove_artifact(&self, _: Id, folder: &Path) -> Result<()> {
        self.remove_snapshot(folder).await
    }
}

#[async_trait]
impl Freeze for Msb {
    async fn freeze(&self, sandbox: &Instance) -> Result<bool> {
        Ok(unless(
            ErrorKind::NotRunning,
            self.call(&msb_cmd::sandbox::pause(&machine(sandbox)?)).await,
        )?
        .is_some())
    }

    async fn thaw(&self, sandbox: &Instance) -> Result<()> {
        if self.machine_state(sandbox).await? == State::Paused {
            self.call(&msb_cmd::sandbox::resume(&machine(sandbox)?)).await.map(drop)?;
        }
        Ok(())
    }
}

impl Ports for Msb {
    fn address(&self, port: &Port) -> Result<SocketAddr> {
        local_address(port)
    }
}

impl Diagnostics for Msb {
    fn warnings(&self, version: &str) -> Vec<String> {
        let is_exposed = Version::parse(version).is_some_and(|version| version < PROTECTS_STATE);
        Vec::from_iter(is_exposed.then(|| {
            format!(
                "before {PROTECTS_STATE}, a guest can write to msb's journals of its disk and checkpoints; upgrade before you run code that you do not trust"
            )
        }))
    }
}
