//! Commands in a container.

mod podman;

use std::pin::Pin;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bollard::container::LogOutput;
use bollard::errors::Error as Engine;
use bollard::exec::{StartExecOptions, StartExecResults};
use bollard::models::ExecConfig;
use bollard::query_parameters::ResizeExecOptions;
use docker_api::errors::{Cause, NotStarted, classify, is_podmans_refusal};
use docker_api::inspection::State;
use futures_util::stream::BoxStream;
use futures_util::{FutureExt, StreamExt, TryStreamExt, stream};
use guest_protocol::SHELL;
use guest_protocol::log::last_lines;
use sandbox_backend::{Channel, Chunk, Error, ErrorKind, ExecRequest, Instance, Resize, Result};
use tokio::io::AsyncWrite;

use crate::Docker;
use crate::errors::{cause, status};
use crate::inspect::get_json;

/// The engine leaves a terminal at these keys, and cannot be told to have none. It holds the first
/// back until the next is typed, so that is one which few programs use.
const DETACH_KEYS: &str = "ctrl-^,ctrl-_,q,ctrl-],7,ctrl-@,Z,ctrl-_,x,ctrl-],3,ctrl-@,K,ctrl-_";

const NOT_FOUND: i32 = 127;
const NOT_RUNNABLE: i32 = 126;

/// A command's output and input.
type Streams = (BoxStream<'static, Result<Chunk, Engine>>, Pin<Box<dyn AsyncWrite + Send>>);

impl Docker {
    async fn create_exec(&self, sandbox: &Instance, request: &ExecRequest) -> Result<String> {
        let config = ExecConfig {
            cmd: Some(request.argv.words().to_vec()),
            env: Some(request.env.iter().map(|(key, value)| format!("{key}={value}")).collect()),
            working_dir: request.workdir.as_ref().map(ToString::to_string),
            user: request.user.as_ref().map(ToString::to_string),
            attach_stdin: Some(request.stdin),
            attach_stdout: Some(true),
            attach_stderr: Some(true),
            tty: Some(request.terminal.is_some()),
            detach_keys: Some(DETACH_KEYS.to_owned()),
            console_size: request.terminal.map(|size| vec![size.rows.into(), size.columns.into()]),
            ..Default::default()
        };
        let created = self.api.create_exec(&self.container(sandbox).await?, config).await;
        Ok(created.map_err(self.about(sandbox))?.id)
    }

    pub(super) async fn detach_exec(
        &self,
        sandbox: &Instance,
        request: &ExecRequest,
    ) -> Result<()> {
        let id = self.create_exec(sandbox, request).await?;
        let options = StartExecOptions { detach: true, ..Default::default() };
        match self.api.start_exec(&id, Some(options)).await.map_err(self.about(sandbox)) {
            Err(error) if cause(&error) == Some(Cause::ProgramMissing) => {
                let program = &request.argv.words()[0];
                let message = format!("the sandbox has no program {program:?}; check its name");
                Err(Error::new(ErrorKind::MissingTool, message))
            }
            started => started.map(drop),
        }
    }

    pub(super) async fn open_exec(
        &self,
        sandbox: &Instance,
        request: &ExecRequest,
    ) -> Result<Channel> {
        let quirks = self.quirks().await?;
        let id = self.create_exec(sandbox, request).await?;
        let (output, input) = match quirks.exec_streams_differ {
            true => self.start_on_podman(sandbox, request, &id).await?,
            false => self.start_framed(&id).await.map_err(self.about(sandbox))?,
        };
        let mut output = output.map_err(self.about(sandbox)).boxed();
        let refused = Arc::<OnceLock<i32>>::default();
        // Under our shell, its greeting tells a refusal apart with no call to the engine.
        if request.argv.words()[0] != SHELL {
            output =
                self.divert_refusal(id.clone(), output, refused.clone(), quirks.forgets_exec_pids);
        }
        let code = self.clone().exit_code(id.clone(), sandbox.record.name.to_string());
        let exit = code.map(move |code| refused.get().map_or(code, |code| Ok(*code))).boxed();
        Ok(Channel::new(output, exit)
            .with_stdin(request.stdin.then_some(input))
            .with_resize(request.terminal.map(|_| self.resizer(id))))
    }

    /// Started as if it had no terminal, its output is framed. bollard misreads raw bytes 0 to 2.
    async fn start_framed(&self, id: &str) -> Result<Streams, Engine> {
        match self.api.start_exec(id, None).await? {
            StartExecResults::Attached { output, input } => {
                Ok((output.map_ok(chunk).boxed(), input))
            }
            StartExecResults::Detached => {
                Err(Engine::DockerStreamError { error: "it did not attach to the command".into() })
            }
        }
    }

    /// The engine says on stdout why it could not start a program. This moves that to stderr, and
    /// sets `code` as a shell would.
    fn divert_refusal(
        &self,
        id: String,
        mut output: BoxStream<'static, Result<Chunk>>,
        code: Arc<OnceLock<i32>>,
        forgets_pids: bool,
    ) -> BoxStream<'static, Result<Chunk>> {
        let docker = self.clone();
        let checked = async move {
            let Some(first) = output.try_next().await? else { return Ok(stream::empty().boxed()) };
            let exec = docker.inspect_exec(&id).await;
            let text = String::from_utf8_lossy(first.bytes()).into_owned();
            if !exec.is_ok_and(|exec| !exec.running && exec.pid() == Some(0))
                || (forgets_pids && !is_podmans_refusal(&text))
            {
                return Ok(stream::iter([Ok(first)]).chain(output).boxed());
            }
            let failure = classify(&text);
            let _ = code.set(match failure.cause {
                Cause::ProgramMissing => NOT_FOUND,
                Cause::ProgramNotRunnable => NOT_RUNNABLE,
                _ => return Err(refusal(&failure.text)),
            });
            let line = Chunk::Stderr(format!("{failure}\n").into());
            Ok(stream::iter([Ok(line)]).boxed())
        };
        stream::once(checked).try_flatten().boxed()
    }

    async fn inspect_exec(&self, id: &str) -> Result<State, Engine> {
        get_json(&self.api, &format!("/exec/{id}/json")).await
    }

    /// The engine has no call that blocks on an exec. It has nearly always ended with its output.
    async fn exit_code(self, id: String, name: String) -> Result<i32> {
        let mut pause = Duration::from_millis(1);
        loop {
            match self.inspect_exec(&id).await {
                Err(error) if status(&error) == Some(404) => {
                    return Err(Error::not_running(name));
                }
                Err(error) => return Err(self.failed(error)),
                Ok(State { running: false, exit_code: Some(code), .. }) => return Ok(code),
                Ok(_) => {}
            }
            tokio::time::sleep(pause).await;
            pause = Duration::from_millis(100).min(pause * 2);
        }
    }

    fn resizer(&self, id: String) -> Resize {
        let docker = self.clone();
        Arc::new(move |size| {
            let (docker, id) = (docker.clone(), id.clone());
            let options = ResizeExecOptions { h: size.rows.into(), w: size.columns.into() };
            async move {
                docker.api.resize_exec(&id, options).await.map_err(|error| docker.failed(error))
            }
            .boxed()
        })
    }
}

pub(super) fn chunk(output: LogOutput) -> Chunk {
    match output {
        LogOutput::StdErr { message } => Chunk::Stderr(message),
        other => Chunk::Stdout(other.into_bytes()),
    }
}

pub(super) fn refusal(output: &str) -> Error {
    let (kind, cause) = match NotStarted::classify(output) {
        NotStarted::NoShell => {
            (ErrorKind::MissingTool, "the image has no /bin/sh; use one that has it")
        }
        NotStarted::Paused => {
            (ErrorKind::Paused, "the sandbox was paused as the command was started")
        }
        NotStarted::Stopped => {
            (ErrorKind::NotRunning, "the sandbox stopped as the command was started")
        }
        _ => (ErrorKind::Invalid, "the command could not be started; check its user and workdir"),
    };
    Error::new(kind, format!("{cause}{}", last_lines(output.as_bytes())))
}
