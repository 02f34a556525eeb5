//! A backend over the `docker` command, shaped like one for a cluster.
//!
//! It cannot look at an image before a start, boots an idle guest, reaches that only by commands,
//! and publishes no port. Each sandbox has a network of its own, as a companion.

use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{FutureExt, StreamExt, TryStreamExt, stream};
use sandbox_backend::protocol::workload::{Log, Mounts};
use sandbox_backend::registry::{Companion, Location, SandboxRecord};
use sandbox_backend::spec::{Config, ImageRef, PullPolicy, Signal};
use sandbox_backend::{
    Backend, Capabilities, Channel, Chunk, Error, ErrorKind, ExecRequest, Forwarding, Guest,
    ImageInfo, Instance, Logs, Result, Saved, State, SupervisedWorkload, Writer, async_trait,
    lacks, unless,
};
use tokio::process::Command;
use tokio_util::io::ReaderStream;

#[derive(Debug, Clone, Copy)]
pub(crate) struct DockerCli;

#[async_trait]
impl Backend for DockerCli {
    fn location(&self) -> Location {
        Location::new("docker-cli", "")
    }

    fn capabilities(&self) -> Capabilities {
        let mut can = Capabilities::default();
        (can.supervises_workload, can.pulls_at_create, can.exec_reports_signals) =
            (true, true, true);
        can
    }

    /// Clears each option that it or the client honours. Any that is left is refused.
    fn check(&self, config: &Config) -> Result<()> {
        let (mut rest, plain) = (config.clone(), Config::new(config.image.clone()));
        macro_rules! honoured {
            ($($($field:ident).+),*) => { $(rest.$($field).+ = plain.$($field).+.clone();)* };
        }
        honoured!(name, pull, entrypoint, command, env, workdir, user, labels, stop_signal, ports);
        honoured!(mounts, tmpfs, copies, files, on_boot, ready, ready_timeout);
        honoured!(limits.cpus, limits.memory, limits.shm);
        if rest == plain { Ok(()) } else { Err(lacks(self, "honour all of this spec")) }
    }

    async fn probe(&self) -> Result<String> {
        docker(["version", "--format={{.Server.Version}}"]).await
    }

    async fn image(&self, _: &ImageRef) -> Result<Option<ImageInfo>> {
        Ok(None)
    }

    async fn load_image(&self, archive: &Path) -> Result<Vec<String>> {
        let printed = docker(["load", &format!("--input={}", archive.display())]).await?;
        Ok(printed
            .lines()
            .filter_map(|line| line.strip_prefix("Loaded image: "))
            .map(Into::into)
            .collect())
    }

    fn companions(&self, sandbox: &SandboxRecord) -> Vec<Companion> {
        vec![Companion::new("network", format!("example-{}", sandbox.id))]
    }

    async fn remove_companion(&self, network: &Companion) -> Result<()> {
        unless(ErrorKind::NotFound, docker(["network", "rm", &network.name]).await).map(drop)
    }

    async fn create(&self, sandbox: &mut Instance, _: Option<Saved<'_>>) -> Result<()> {
        let (config, name) = (&sandbox.record.config, name(sandbox));
        docker(["network", "create", &name]).await?;
        let mut run =
            Vec::from(["run", "--detach", "--init", "--entrypoint=sleep"].map(String::from));
        run.extend([format!("--name={name}"), format!("--network={name}")]);
        run.extend((config.pull == PullPolicy::Never).then(|| "--pull=never".into()));
        run.extend((config.pull == PullPolicy::Always).then(|| "--pull=always".into()));
        run.extend(config.limits.cpus.map(|cpus| format!("--cpus={cpus}")));
        run.extend(config.limits.memory.map(|size| format!("--memory={}", size.bytes())));
        run.extend(config.limits.shm.map(|size| format!("--shm-size={}", size.bytes())));
        run.extend(
            config.tmpfs.iter().map(|it| format!("--tmpfs={}:{}", it.guest, it.mount_options())),
        );
        run.extend(config.mounts.iter().map(|it| {
            format!(
                "--volume={}:{}:{}",
                it.host.display(),
                it.guest,
                if it.read_only { "ro" } else { "rw" }
            )
        }));
        docker(run.into_iter().chain([config.image.to_string(), "infinity".into()])).await?;

        let image = defaults_of(&config.image).await?;
        sandbox.adopt_image(&image)?;
        sandbox.record.ports.clone_from(&sandbox.record.config.ports);
        workload(sandbox).prepare(Log::Fresh, Mounts::ByBackend).await
    }

    async fn reset(&self, sandbox: &mut Instance) -> Result<()> {
        docker(["restart", "-t", "0", &name(sandbox)]).await?;
        workload(sandbox).prepare(Log::Continued, Mounts::ByBackend).await
    }

    async fn launch(&self, sandbox: &mut Instance) -> Result<()> {
        workload(sandbox).launch().await
    }

    async fn state(&self, sandbox: &Instance) -> Result<State> {
        Ok(unless(ErrorKind::NotFound, workload(sandbox).state().await)?.unwrap_or(State::Missing))
    }

    async fn forward_ports(&self, sandbox: &Instance) -> Result<Option<Forwarding>> {
        let address = "--format={{range .NetworkSettings.Networks}}{{.IPAddress}}{{end}}";
        let guest = docker(["container", "inspect", address, &name(sandbox)]).await?.parse();
        let guest = guest.map_err(|_| Error::not_running(&sandbox.record.name))?;
        crate::forward::open(&sandbox.record.ports, guest).await.map(Some)
    }

    /// The guest outlives its workload, to keep the log.
    async fn require_running(&self, sandbox: &Instance) -> Result<()> {
        match workload(sandbox).state().await? {
            State::Exited(_) => Err(Error::not_running(&sandbox.record.name)),
            _ => Ok(()),
        }
    }

    async fn exec(&self, sandbox: &Instance, request: &ExecRequest) -> Result<Channel> {
        if request.terminal.is_some() {
            return Err(lacks(self, "give a command a terminal"));
        }
        let mut exec = Command::new("docker");
        exec.arg("exec").args(request.stdin.then_some("--interactive"));
        exec.args(request.env.iter().map(|(key, value)| format!("--env={key}={value}")));
        exec.args(request.user.iter().map(|user| format!("--user={user}")));
        exec.args(request.workdir.iter().map(|path| format!("--workdir={path}")));
        exec.arg(name(sandbox)).args(request.argv.words()).kill_on_drop(true);
        let mut child =
            exec.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;

        let stdin =
            child.stdin.take().filter(|_| request.stdin).map(|pipe| Box::pin(pipe) as Writer);
        let stdout =
            stream::iter(child.stdout.take()).flat_map(ReaderStream::new).map_ok(Chunk::Stdout);
        let stderr =
            stream::iter(child.stderr.take()).flat_map(ReaderStream::new).map_ok(Chunk::Stderr);
        let killed = || Error::new(ErrorKind::Backend, "the docker command was killed");
        let exit = async move { child.wait().await?.code().ok_or_else(killed) };
        Ok(Channel::new(stream::select(stdout, stderr).err_into().boxed(), exit.boxed())
            .with_stdin(stdin))
    }

    fn exec_refused(&self, outputs: &[String]) -> Result<Duration> {
        Err(failure(&outputs.concat()))
    }

    async fn logs(&self, sandbox: &Instance, follow: bool) -> Result<Logs> {
        workload(sandbox).logs(follow).await
    }

    async fn wait(&self, sandbox: &Instance) -> Result<Option<i32>> {
        workload(sandbox).wait().await
    }

    async fn signal(&self, sandbox: &Instance, signal: &Signal) -> Result<()> {
        workload(sandbox).signal(signal).await
    }

    async fn remove(&self, sandbox: &Instance) -> Result<()> {
        unless(ErrorKind::NotFound, docker(["rm", "--force", "--volumes", &name(sandbox)]).await)
            .map(drop)
    }
}

/// The name of its container and of its network. With the id in it, it is no stranger's.
fn name(sandbox: &Instance) -> String {
    format!("example-{}", sandbox.record.id)
}

fn workload(sandbox: &Instance) -> SupervisedWorkload {
    let patience = Duration::from_secs(120);
    SupervisedWorkload::of(Guest::new(Arc::new(DockerCli), Arc::new(sandbox.clone()), patience))
}

async fn defaults_of(image: &ImageRef) -> Result<ImageInfo> {
    let json = docker(["image", "inspect", "--format={{json .Config}}", image.as_str()]).await?;
    let config: serde_json::Value =
        serde_json::from_str(&json).map_err(|cause| Error::of(ErrorKind::Backend, cause))?;
    let words = |key| serde_json::from_value(config[key].clone()).unwrap_or_default();
    let text = |key| config[key].as_str().unwrap_or_default().to_owned();
    let mut info = ImageInfo::default();
    (info.entrypoint, info.command) = (words("Entrypoint"), words("Cmd"));
    (info.user, info.workdir, info.stop_signal) =
        (text("User"), text("WorkingDir"), text("StopSignal"));
    Ok(info)
}

async fn docker(words: impl IntoIterator<Item = impl AsRef<std::ffi::OsStr>>) -> Result<String> {
    let output = Command::new("docker").args(words).output().await?;
    match output.status.success() {
        true => Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned()),
        false => Err(failure(&String::from_utf8_lossy(&output.stderr))),
    }
}

fn failure(printed: &str) -> Error {
    let kind = match printed.to_lowercase() {
        text if text.contains("no such image") => ErrorKind::ImageMissing,
        text if text.contains("no such container") || text.contains("not found") => {
            ErrorKind::NotFound
        }
        text if text.contains("oci runtime exec failed") => ErrorKind::Invalid,
        _ => ErrorKind::Backend,
    };
    Error::new(kind, printed.trim())
}
