//! The Docker backend, over the Engine API.

mod attach;
mod caller;
pub(crate) mod container;
mod create;
mod credentials;
mod criu;
mod endpoint;
mod engine;
pub(crate) mod errors;
mod exec;
mod files;
mod image;
mod ports;
pub(crate) mod settings;
pub(crate) mod snapshot;
#[cfg(test)]
mod tests;

use std::net::SocketAddr;
use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use checkpoint_registry::{Id, Location};
use sandbox_spec::{Config, GuestPath, ImageRef, Port, Signal};
use tokio::sync::OnceCell;

use crate::backend::{
    Attempt, Backend, Capabilities, Captured, Channel, ExecRequest, Extras, FileKind, ImageInfo,
    Instance, Pause, Reader, Reporter, Saved, async_trait,
};
use crate::{Attached, Logs, Result, State, Timeouts};

pub(crate) const NAME: &str = "docker";

#[derive(Debug, Clone)]
pub(crate) struct Docker {
    host: String,
    /// It keeps no idle connections, so it works from any runtime.
    pub(crate) api: bollard::Docker,
    /// The same, for calls that move an image or a volume.
    pub(crate) slow_api: bollard::Docker,
    pub(crate) timeouts: Timeouts,
    /// Why this engine cannot use CRIU, once it has said so.
    criu_unsupported: Arc<OnceLock<String>>,
    engine: Arc<OnceCell<engine::Engine>>,
    caller: Arc<OnceCell<Option<caller::Caller>>>,
}

pub(crate) fn open(host: Option<&str>, timeouts: Timeouts) -> Result<Arc<dyn Backend>> {
    let host = host.map_or_else(endpoint::from_env, |host| Ok(host.to_owned()))?;
    let api = endpoint::connect(&host)?;
    let slow_api = api.clone().with_timeout(timeouts.transfer);
    Ok(Arc::new(Docker {
        host,
        api: api.with_timeout(timeouts.call),
        slow_api,
        timeouts,
        criu_unsupported: Arc::default(),
        engine: Arc::default(),
        caller: Arc::default(),
    }))
}

#[async_trait]
impl Backend for Docker {
    fn location(&self) -> Location {
        Location::new(NAME, &self.host)
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities {
            captures_frozen: true,
            copies_from_outside: true,
            execs_without_shell: true,
            exec_reports_signals: true,
            fixes_ports_at_create: true,
            ..Capabilities::default()
        }
    }

    fn check(&self, config: &Config) -> Result<()> {
        settings::check(config)
    }

    async fn probe(&self) -> Result<String> {
        self.version().await
    }

    async fn image(&self, image: &ImageRef) -> Result<Option<ImageInfo>> {
        self.inspect_image(image.as_str()).await
    }

    async fn pull(&self, image: &ImageRef, progress: &Reporter) -> Result<()> {
        self.pull_image(image, progress).await
    }

    async fn load_image(&self, archive: &Path) -> Result<Vec<String>> {
        self.load(Box::pin(
            tokio::fs::File::open(archive).await.map_err(crate::Error::at(archive))?,
        ))
        .await
    }

    async fn create(&self, sandbox: &mut Instance, saved: Option<Saved<'_>>) -> Result<()> {
        self.make(sandbox, saved).await
    }

    async fn reset(&self, _: &mut Instance) -> Result<()> {
        Ok(())
    }

    async fn attach(&self, sandbox: &Instance) -> Result<Option<Attached>> {
        self.attach_container(sandbox).await.map(Some)
    }

    async fn launch(&self, sandbox: &mut Instance) -> Result<()> {
        self.start_container(&self.api, sandbox).await
    }

    async fn state(&self, sandbox: &Instance) -> Result<State> {
        self.container_state(sandbox).await
    }

    fn address(&self, _: &Instance, port: &Port) -> Result<SocketAddr> {
        endpoint::address(&self.host, port)
    }

    async fn ports(&self, sandbox: &Instance) -> Result<Option<Vec<Port>>> {
        self.published_ports(sandbox).await
    }

    async fn exec(&self, sandbox: &Instance, request: &ExecRequest) -> Result<Channel> {
        self.open_exec(sandbox, request).await
    }

    async fn exec_detached(&self, sandbox: &Instance, request: &ExecRequest) -> Result<()> {
        self.detach_exec(sandbox, request).await
    }

    fn exec_refused(&self, outputs: &[String]) -> Result<Duration> {
        Err(exec::refusal(&outputs.concat()))
    }

    async fn logs(&self, sandbox: &Instance, follow: bool) -> Result<Logs> {
        self.container_logs(sandbox, None, follow).await
    }

    async fn last_logs(&self, sandbox: &Instance, lines: usize, follow: bool) -> Result<Logs> {
        self.container_logs(sandbox, Some(lines), follow).await
    }

    async fn ran_out_of_memory(&self, sandbox: &Instance) -> Result<bool> {
        self.was_oom_killed(sandbox).await
    }

    async fn wait(&self, sandbox: &Instance) -> Result<Option<i32>> {
        self.await_container(sandbox).await
    }

    async fn signal(&self, sandbox: &Instance, signal: &Signal) -> Result<()> {
        self.signal_container(sandbox, signal).await
    }

    async fn remove(&self, sandbox: &Instance) -> Result<()> {
        self.remove_container(sandbox).await
    }

    async fn file_kind(&self, sandbox: &Instance, path: &GuestPath) -> Result<FileKind> {
        self.stat(sandbox, path).await
    }

    async fn upload(&self, sandbox: &Instance, tar: Reader) -> Result<()> {
        self.unpack_at(sandbox, &GuestPath::root(), tar).await
    }

    async fn download(&self, sandbox: &Instance, path: &GuestPath) -> Result<Reader> {
        self.pack(sandbox, path).await
    }

    async fn freeze(&self, sandbox: &Instance) -> Result<bool> {
        self.pause(sandbox).await
    }

    async fn thaw(&self, sandbox: &Instance) -> Result<()> {
        self.unpause(sandbox).await
    }

    async fn save(
        &self,
        sandbox: &Instance,
        into: Saved<'_>,
        pause: &dyn Pause,
    ) -> Result<Captured> {
        self.snapshot(sandbox, into, pause).await
    }

    async fn has_artifact(&self, saved: Saved<'_>) -> Result<bool> {
        self.has_snapshot(saved).await
    }

    async fn remove_artifact(&self, id: Id, _: &Path) -> Result<()> {
        self.remove_snapshot(id).await
    }

    async fn suspend(&self, sandbox: &Instance, id: Id) -> Result<Attempt> {
        self.dump(sandbox, id).await
    }

    async fn resume(&self, sandbox: &mut Instance, id: Id) -> Result<Attempt> {
        self.undump(sandbox, id).await
    }

    async fn discard_suspension(&self, sandbox: &Instance, id: Id) -> Result<()> {
        self.delete_dump(sandbox, id).await
    }

    fn extras(&self) -> Extras<'_> {
        Extras::of(self)
    }
}
