//! Commands and the workload in a microVM. msb boots an idle guest, so we supervise the workload.

use std::sync::Arc;

use futures_util::{FutureExt, stream};
use msb_cmd::SSH_AGENT_PORT;
use sandbox_spec::{Signal, Size, User};

use super::{Attach, Msb, machine};
use crate::backend::{Backend, Channel, ExecRequest, Instance};
use crate::error::unless;
use crate::guest::{Guest, script, succeeded};
use crate::{Chunk, Error, ErrorKind, Logs, Output, Result, State};

const WORKLOAD: &str = include_str!("workload.sh");
const AGENT_SOCKET: &str = "/dev/shm/.sandkeep/ssh-agent";

/// Notes that a stop leaves, because the guest's own files cannot be read without a boot.
const LAST_CODE: &str = "exit";
const LAST_OUTPUT: [&str; 2] = ["stdout", "stderr"];
const LAST_OUTPUT_BYTES: usize = 4 << 20;

pub(super) enum Log {
    Fresh,
    Continued,
}

impl Msb {
    fn guest(&self, sandbox: &Instance) -> Guest {
        Guest {
            backend: Arc::new(self.clone()),
            instance: Arc::new(sandbox.clone()),
            patience: self.timeouts.call,
        }
    }

    pub(super) fn open_exec(&self, sandbox: &Instance, request: &ExecRequest) -> Result<Channel> {
        let (exec, attach) = match request.terminal {
            Some(size) => (msb_cmd::Exec::terminal(), Attach::Terminal(size)),
            None => (
                msb_cmd::Exec::streamed(),
                if request.stdin { Attach::Input } else { Attach::Nothing },
            ),
        };
        let mut env = request.env.clone();
        if sandbox.record.config.ssh_agent {
            env.set("SSH_AUTH_SOCK", AGENT_SOCKET)?;
        }
        let call = exec
            .env(&env)
            .workdir(request.workdir.as_ref())
            .user(request.user.as_ref())
            .run(&machine(sandbox)?, &request.argv);
        let mut channel = self.runner.spawn(&call, attach)?;

        // msb exits with 1 or 255 when the guest goes away, and so may a command.
        let (msb, sandbox, exit) = (self.clone(), sandbox.clone(), channel.exit);
        channel.exit = async move {
            match exit.await? {
                code @ (1 | 255)
                    if !msb.runner.sees_running(&machine(&sandbox)?)
                        && matches!(
                            msb.machine_state(&sandbox).await?,
                            State::Exited(_) | State::Missing
                        ) =>
                {
                    let message = format!(
                        "the sandbox {} stopped while the command ran (msb exited with {code})",
                        sandbox.record.name
                    );
                    Err(Error::new(ErrorKind::NotRunning, message))
                }
                code => Ok(code),
            }
        }
        .boxed();
        Ok(channel)
    }

    pub(super) async fn prepare_guest(&self, sandbox: &Instance, log: Log) -> Result<()> {
        let config = &sandbox.record.config;
        let bytes =
            |size: Option<Size>| size.map(|size| size.bytes().to_string()).unwrap_or_default();
        let mut tmpfs: Vec<_> = config.tmpfs.iter().collect();
        tmpfs.sort_by_key(|tmpfs| &tmpfs.guest);
        let log = if let Log::Fresh = log { "fresh" } else { "continued" };
        let workdir = config.workdir.as_ref().map_or("/", |path| path.as_str());
        let args: Vec<_> = [log.to_owned(), workdir.to_owned(), bytes(config.limits.shm)]
            .into_iter()
            .chain(
                tmpfs
                    .into_iter()
                    .flat_map(|tmpfs| [tmpfs.guest.to_string(), tmpfs.mount_options()]),
            )
            .collect();
        let args: Vec<_> = args.iter().map(String::as_str).collect();
        let prepared = self
            .guest(sandbox)
            .require("prepare the guest", script(include_str!("prepare.sh"), &args))
            .await;
        // As root and in `/`, only the shell itself can fail to start.
        let no_shell = || {
            Error::new(
                ErrorKind::MissingTool,
                "on msb an image needs /bin/sh; use one that has it, or the backend docker",
            )
        };
        unless(ErrorKind::Invalid, prepared)?.ok_or_else(no_shell)?;
        LAST_OUTPUT.iter().chain([&LAST_CODE]).try_for_each(|note| sandbox.remove_note(note))
    }

    pub(super) async fn launch_workload(&self, sandbox: &Instance) -> Result<()> {
        let guest = self.guest(sandbox);
        if sandbox.record.config.ssh_agent {
            let find =
                script("command -v socat || { echo 'socat: not found' >&2; exit 127; }", &[]);
            let socat =
                guest.require("forward the SSH agent", find).await?.stdout_text().trim().to_owned();
            let bridge = [
                socat,
                format!("UNIX-LISTEN:{AGENT_SOCKET},fork,mode=666"),
                format!("VSOCK-CONNECT:2:{SSH_AGENT_PORT}"),
            ];
            guest.detach("ssh-agent", ["/dev/null"; 2], Some(&User::root()), &bridge).await?;
        }
        guest
            .detach(
                "workload",
                ["/.sandkeep/stdout", "/.sandkeep/stderr"],
                None,
                sandbox.record.workload.argv.words(),
            )
            .await
    }

    pub(super) async fn workload_state(&self, sandbox: &Instance) -> Result<State> {
        match self.machine_state(sandbox).await? {
            State::Running => Ok(parse_state(
                &self
                    .guest(sandbox)
                    .require("read the workload's state", script(WORKLOAD, &["status"]))
                    .await?,
            )),
            State::Exited(_) => Ok(State::Exited(last_code(sandbox))),
            state => Ok(state),
        }
    }

    pub(super) async fn await_workload(&self, sandbox: &Instance) -> Result<Option<i32>> {
        let waited = async {
            self.require_running(sandbox).await?;
            succeeded(
                self.guest(sandbox).run(script(WORKLOAD, &["wait"])).await?,
                "wait for the workload",
            )
        };
        match waited.await.map(|output| parse_state(&output)) {
            Ok(State::Exited(code)) => Ok(code),
            Ok(_) => Ok(None),
            Err(error) if error.kind() == ErrorKind::NotRunning => Ok(last_code(sandbox)),
            Err(error) => Err(error),
        }
    }

    pub(super) async fn signal_workload(&self, sandbox: &Instance, signal: &Signal) -> Result<()> {
        if self.machine_state(sandbox).await? == State::Running {
            self.guest(sandbox)
                .require("signal the workload", script(WORKLOAD, &["signal", signal.short_name()]))
                .await?;
        }
        Ok(())
    }

    pub(super) async fn workload_logs(&self, sandbox: &Instance, follow: bool) -> Result<Logs> {
        if let Err(stopped) = self.require_running(sandbox).await {
            let [Some(stdout), Some(stderr)] = LAST_OUTPUT.map(|note| sandbox.note(note)) else {
                return Err(stopped.context("the log is on the guest's disk"));
            };
            return Ok(Logs::new(stream::iter(
                [Chunk::Stdout(stdout.into()), Chunk::Stderr(stderr.into())].map(Ok),
            )));
        }
        let reader = self
            .guest(sandbox)
            .spawn(script(WORKLOAD, &[if follow { "follow" } else { "logs" }]))
            .await?;
        Ok(Logs::new(stream::try_unfold(reader, async |mut reader| match reader.next().await? {
            Some(chunk) => Ok(Some((chunk, reader))),
            None => succeeded(
                Output { exit: reader.wait().await?, stdout: Vec::new(), stderr: Vec::new() },
                "read the log",
            )
            .map(|_| None),
        })))
    }

    pub(super) async fn keep_last_words(
        &self,
        sandbox: &Instance,
        code: Option<i32>,
    ) -> Result<()> {
        // A guest that has broken its own log must still be stoppable.
        if let Ok(output) = self
            .guest(sandbox)
            .require("read the log", script(WORKLOAD, &["tail", &LAST_OUTPUT_BYTES.to_string()]))
            .await
        {
            sandbox.write_note(LAST_OUTPUT[0], &output.stdout)?;
            sandbox.write_note(LAST_OUTPUT[1], &output.stderr)?;
        }
        code.map_or(Ok(()), |code| sandbox.write_note(LAST_CODE, code.to_string().as_bytes()))
    }
}

fn last_code(sandbox: &Instance) -> Option<i32> {
    String::from_utf8(sandbox.note(LAST_CODE)?).ok()?.parse().ok()
}

fn parse_state(output: &Output) -> State {
    match output.stdout_text().split_whitespace().collect::<Vec<_>>()[..] {
        ["running"] => State::Running,
        ["starting"] => State::Starting,
        ["exited", code] => State::Exited(code.parse().ok()),
        _ => State::Exited(None),
    }
}
