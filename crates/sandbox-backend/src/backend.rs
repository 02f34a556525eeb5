//! The trait that a backend implements.

use std::fmt::Debug;
use std::net::SocketAddr;
use std::path::Path;
use std::time::Duration;

use async_trait::async_trait;
use checkpoint_registry::{Companion, Id, Location, SandboxRecord};
use sandbox_spec::{Config, GuestPath, ImageRef, Port, Signal};

use crate::logs::last_lines;
use crate::{
    Attached, Attempt, Capabilities, Captured, Channel, Error, ErrorKind, ExecRequest, Extras,
    FileKind, Forwarding, ImageInfo, Instance, Logs, Pause, Reader, Reporter, Result, Saved, State,
    Stopped,
};

/// Runs sandboxes. A method that a backend leaves out answers [`ErrorKind::Unsupported`].
///
/// Readiness, on-boot commands, ownership and checkpoint bookkeeping are written above it, once.
/// It assumes neither a file system nor a loopback address shared with the guest.
#[async_trait]
#[allow(unused_variables, reason = "the names document the defaults' parameters")]
pub trait Backend: Debug + Send + Sync {
    /// Its name, and which instance of it this is. Records are matched to it by both.
    fn location(&self) -> Location;

    /// What the common code may ask of it.
    fn capabilities(&self) -> Capabilities;

    /// Refuses every option that it cannot honour.
    fn check(&self, config: &Config) -> Result<()>;

    /// Refuses every option that a restore would drop.
    fn check_restorable(&self, config: &Config) -> Result<()> {
        self.check(config)
    }

    /// Refuses every option that a restore of memory and processes would drop.
    fn check_resumable(&self, config: &Config) -> Result<()> {
        self.check_restorable(config)
    }

    /// Its version, or why it cannot start a sandbox here.
    async fn probe(&self) -> Result<String>;

    /// What its user should know of the version that [`Backend::probe`] returned.
    fn warnings(&self, version: &str) -> Vec<String> {
        Vec::new()
    }

    /// The image's defaults, or `None` if the backend does not have it.
    async fn image(&self, image: &ImageRef) -> Result<Option<ImageInfo>>;

    /// Fetches an image with the user's credentials.
    async fn pull(&self, image: &ImageRef, progress: &Reporter) -> Result<()> {
        Err(lacks(self, "pull images"))
    }

    /// Loads an image archive from the caller's machine, and returns the images' names.
    async fn load_image(&self, archive: &Path) -> Result<Vec<String>> {
        Err(lacks(self, "load images"))
    }

    /// What [`Backend::create`] will make beside this sandbox. It goes into the record first.
    ///
    /// A companion outlives a hibernation, so a later `create` may find it there.
    fn companions(&self, sandbox: &SandboxRecord) -> Vec<Companion> {
        Vec::new()
    }

    /// Removes a companion, if it exists, once its sandbox is gone for good.
    async fn remove_companion(&self, companion: &Companion) -> Result<()> {
        Err(lacks(self, &format!("remove a {}", companion.kind)))
    }

    /// Makes the sandbox from its image or from saved state, without starting its workload.
    ///
    /// The spec's copies follow, so a backend that cannot copy from outside boots an idle guest here.
    /// This call or [`Backend::launch`] fills in the record's ports.
    async fn create(&self, sandbox: &mut Instance, saved: Option<Saved<'_>>) -> Result<()>;

    /// Brings a sandbox whose workload has ended to where [`Backend::create`] left it.
    async fn reset(&self, sandbox: &mut Instance) -> Result<()> {
        Err(lacks(self, "restart a sandbox"))
    }

    /// The streams of the workload that [`Backend::launch`] starts next. Without them, its log is read.
    async fn attach(&self, sandbox: &Instance) -> Result<Option<Attached>> {
        Ok(None)
    }

    /// Starts the workload after a cold boot.
    async fn launch(&self, sandbox: &mut Instance) -> Result<()>;

    /// What the sandbox is doing now.
    async fn state(&self, sandbox: &Instance) -> Result<State>;

    /// Where the caller can reach a published port.
    fn address(&self, sandbox: &Instance, port: &Port) -> Result<SocketAddr> {
        Err(lacks(self, "publish ports"))
    }

    /// Opens a way to the ports, for a backend that publishes none. Each handle keeps its own.
    ///
    /// It is asked once the workload runs, and its addresses come before [`Backend::address`].
    async fn forward_ports(&self, sandbox: &Instance) -> Result<Option<Forwarding>> {
        Ok(None)
    }

    /// Carries the guest's calls to its host ports, for a backend that needs this process for that.
    ///
    /// It is asked before the workload starts, and the way stays open until the result is dropped.
    async fn relay_host_ports(&self, sandbox: &Instance) -> Result<Option<Forwarding>> {
        Ok(None)
    }

    /// The ports as they are published now, if anything but our own calls can change them.
    async fn ports(&self, sandbox: &Instance) -> Result<Option<Vec<Port>>> {
        Ok(None)
    }

    /// Fails on a stopped sandbox. Only a backend whose exec would not fail there needs it.
    async fn require_running(&self, sandbox: &Instance) -> Result<()> {
        Ok(())
    }

    /// Starts a command in the guest, as the leader of a new session.
    async fn exec(&self, sandbox: &Instance, request: &ExecRequest) -> Result<Channel>;

    /// Starts a command and leaves it running, with no streams. Without this, a guest shell does it.
    async fn exec_detached(&self, sandbox: &Instance, request: &ExecRequest) -> Result<()> {
        Err(lacks(self, "leave a command running"))
    }

    /// Reads the output of tries at an exec that never reached the guest, oldest first.
    ///
    /// Returns how long to wait before another. A missing shell is [`ErrorKind::MissingTool`].
    fn exec_refused(&self, outputs: &[String]) -> Result<Duration> {
        Err(Error::new(ErrorKind::Backend, outputs.concat()))
    }

    /// The workload's output so far, and with `follow` until it ends.
    async fn logs(&self, sandbox: &Instance, follow: bool) -> Result<Logs> {
        Err(lacks(self, "read logs"))
    }

    /// Like [`Backend::logs`], leaving out all but the last `lines` of the output so far.
    async fn last_logs(&self, sandbox: &Instance, lines: usize, follow: bool) -> Result<Logs> {
        last_lines(|follow| self.logs(sandbox, follow), lines, follow).await
    }

    /// Whether it saw a process killed at the memory limit during this boot.
    async fn ran_out_of_memory(&self, sandbox: &Instance) -> Result<bool> {
        Ok(false)
    }

    /// Blocks until the workload ends, and returns its exit code if that was seen.
    async fn wait(&self, sandbox: &Instance) -> Result<Option<i32>>;

    /// Signals the workload. One that has ended is left alone.
    async fn signal(&self, sandbox: &Instance, signal: &Signal) -> Result<()> {
        Err(lacks(self, "signal a workload"))
    }

    /// Shuts down whatever outlives the workload, which ended as `stopped` says.
    async fn halt(&self, sandbox: &Instance, stopped: Stopped) -> Result<Stopped> {
        Ok(stopped)
    }

    /// Removes the sandbox in any state, if it exists, and never another of the same name.
    async fn remove(&self, sandbox: &Instance) -> Result<()>;

    /// What is at `path`. Needed with [`Capabilities::copies_from_outside`], like the next two.
    async fn file_kind(&self, sandbox: &Instance, path: &GuestPath) -> Result<FileKind> {
        Err(lacks(self, "copy from outside the guest"))
    }

    /// Unpacks a tar stream at the guest's root.
    async fn upload(&self, sandbox: &Instance, tar: Reader) -> Result<()> {
        Err(lacks(self, "copy from outside the guest"))
    }

    /// A tar stream of `path`, whose entries start with its last part.
    async fn download(&self, sandbox: &Instance, path: &GuestPath) -> Result<Reader> {
        Err(lacks(self, "copy from outside the guest"))
    }

    /// The mounts whose files a checkpoint holds beside those of the root.
    async fn mounted_volumes(&self, sandbox: &Instance) -> Result<Vec<GuestPath>> {
        Ok(Vec::new())
    }

    /// Stops all of the guest's processes where they are. Returns `false` if it is not running.
    async fn freeze(&self, sandbox: &Instance) -> Result<bool> {
        Err(lacks(self, "pause a sandbox"))
    }

    /// Undoes [`Backend::freeze`], if that took effect.
    async fn thaw(&self, sandbox: &Instance) -> Result<()> {
        Err(lacks(self, "pause a sandbox"))
    }

    /// Saves the sandbox, and returns the volumes that were saved apart from its root.
    async fn capture(&self, sandbox: &Instance, into: Saved<'_>) -> Result<Vec<GuestPath>> {
        Err(lacks(self, "take checkpoints"))
    }

    /// A whole capture, for a backend that can do some of the work outside the pause.
    async fn save(
        &self,
        sandbox: &Instance,
        into: Saved<'_>,
        pause: &dyn Pause,
    ) -> Result<Captured> {
        pause.begin().await?;
        let volumes = self.capture(sandbox, into).await?;
        pause.end().await.map(|()| Captured { volumes, ..Captured::default() })
    }

    /// Whether all of the saved state is still there.
    async fn has_artifact(&self, saved: Saved<'_>) -> Result<bool> {
        Err(lacks(self, "take checkpoints"))
    }

    /// The size of the saved state, with what it shares with others. `None` if it cannot tell.
    async fn artifact_bytes(&self, saved: Saved<'_>) -> Result<Option<u64>> {
        Ok(None)
    }

    /// Drops what the backend holds of an artifact, finished or not. The caller deletes `folder`.
    async fn remove_artifact(&self, id: Id, folder: &Path) -> Result<()> {
        Err(lacks(self, "take checkpoints"))
    }

    /// Saves the processes inside the sandbox and stops it. Backends with full checkpoints need none.
    async fn suspend(&self, sandbox: &Instance, id: Id) -> Result<Attempt> {
        Ok(Attempt::Declined(lacks(self, "save processes").to_string()))
    }

    /// Starts the sandbox from what [`Backend::suspend`] saved.
    async fn resume(&self, sandbox: &mut Instance, id: Id) -> Result<Attempt> {
        Ok(Attempt::Declined(lacks(self, "restore processes").to_string()))
    }

    /// Drops what [`Backend::suspend`] saved, if it is there.
    async fn discard_suspension(&self, sandbox: &Instance, id: Id) -> Result<()> {
        Ok(())
    }

    /// What it has beyond this trait.
    fn extras(&self) -> Extras<'_> {
        Extras::default()
    }
}

/// The error that says: this backend cannot `ability`.
pub fn lacks(backend: &(impl Backend + ?Sized), ability: &str) -> Error {
    Error::new(
        ErrorKind::Unsupported,
        format!("{} cannot {ability}; use another backend", backend.location().backend),
    )
}
