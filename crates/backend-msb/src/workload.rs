//! Commands and the workload in a microVM. msb boots an idle guest, so we supervise the workload.

use std::sync::Arc;

use futures_util::{FutureExt, stream};
use guest_protocol::script;
use guest_protocol::workload::{Log, Mounts};
use msb_cmd::SSH_AGENT_PORT;
use sandbox_backend::{
    Backend, Channel, Chunk, Error, ErrorKind, Exec, ExecRequest, Guest, Instance, Logs, Result,
    State, SupervisedWorkload, unless,
};
use sandbox_spec::{Signal, User};

use crate::machine_name::machine;
use crate::{Attach, Msb};

const AGENT_SOCKET: &str = "/dev/shm/.sandkeep/ssh-agent";

/// Notes that a stop leaves, because the guest's own files cannot be read without a boot.
const LAST_CODE: &str = "exit";
const LAST_OUTPUT: [&str; 2] = ["stdout", "stderr"];
const LAST_OUTPUT_BYTES: usize = 4 << 20;

impl Msb {
    fn guest(&self, sandbox: &Instance) -> Guest {
        Guest::new(Arc::new(self.clone()), Arc::new(sandbox.clone()), self.timeouts.call)
    }

    fn workload(&self, sandbox: &Instance) -> SupervisedWorkload {
        SupervisedWorkload::of(self.guest(sandbox))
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
        let prepared = self.workload(sandbox).prepare(log, Mounts::ByGuest).await;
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
            let socat = guest
                .require("forward the SSH agent", Exec::system(find))
                .await?
                .stdout_text()
                .trim()
                .to_owned();
            let bridge = [
                socat,
                format!("UNIX-LISTEN:{AGENT_SOCKET},fork,mode=666"),
                format!("VSOCK-CONNECT:2:{SSH_AGENT_PORT}"),
            ];
            guest.supervise("ssh-agent", ["/dev/null"; 2], Some(&User::root()), &bridge).await?;
        }
        self.workload(sandbox).launch().await
    }

    pub(super) async fn workload_state(&self, sandbox: &Instance) -> Result<State> {
        match self.machine_state(sandbox).await? {
            State::Running => self.workload(sandbox).state().await,
            State::Exited(_) => Ok(State::Exited(last_code(sandbox)?)),
            state => Ok(state),
        }
    }

    pub(super) async fn await_workload(&self, sandbox: &Instance) -> Result<Option<i32>> {
        let waited = async {
            self.require_running(sandbox).await?;
            self.workload(sandbox).wait().await
        };
        unless(ErrorKind::NotRunning, waited.await)?.map_or_else(|| last_code(sandbox), Ok)
    }

    pub(super) async fn signal_workload(&self, sandbox: &Instance, signal: &Signal) -> Result<()> {
        if self.machine_state(sandbox).await? == State::Running {
            self.workload(sandbox).signal(signal).await?;
        }
        Ok(())
    }

    pub(super) async fn workload_logs(&self, sandbox: &Instance, follow: bool) -> Result<Logs> {
        if let Err(stopped) = self.require_running(sandbox).await {
            let [stdout, stderr] = LAST_OUTPUT.map(|note| sandbox.note(note));
            let (Some(stdout), Some(stderr)) = (stdout?, stderr?) else {
                return Err(stopped.context("the log is on the guest's disk"));
            };
            return Ok(Logs::new(stream::iter(
                [Chunk::Stdout(stdout.into()), Chunk::Stderr(stderr.into())].map(Ok),
            )));
        }
        self.workload(sandbox).logs(follow).await
    }

    pub(super) async fn keep_log_and_code(
        &self,
        sandbox: &Instance,
        code: Option<i32>,
    ) -> Result<()> {
        // A guest that has broken its own log must still be stoppable.
        if let Ok(output) = self.workload(sandbox).log_tail(LAST_OUTPUT_BYTES).await {
            sandbox.write_note(LAST_OUTPUT[0], &output.stdout)?;
            sandbox.write_note(LAST_OUTPUT[1], &output.stderr)?;
        }
        code.map_or(Ok(()), |code| sandbox.write_note(LAST_CODE, code.to_string().as_bytes()))
    }
}

fn last_code(sandbox: &Instance) -> Result<Option<i32>> {
    Ok(sandbox.note(LAST_CODE)?.and_then(|code| String::from_utf8(code).ok()?.parse().ok()))
}
