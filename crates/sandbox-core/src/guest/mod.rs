//! A running guest, and the small scripts that we run in it.

pub(crate) mod wrapper;

use std::sync::Arc;
use std::time::Duration;

use checkpoint_registry::{Evidence, Process};
use sandbox_spec::{GuestPath, User};

use crate::backend::{Backend, Instance};
use crate::{Error, ErrorKind, Exec, Output, Result};

pub(crate) const SHELL: &str = "/bin/sh";
pub(crate) const FAILED: &str = include_str!("failed.sh");
pub(crate) const SIGNAL: &str = include_str!("signal.sh");

/// Runs commands in one sandbox. It does not ask whether that is running.
#[derive(Debug, Clone)]
pub(crate) struct Guest {
    pub(crate) backend: Arc<dyn Backend>,
    pub(crate) instance: Arc<Instance>,
    /// How long the backend, or a script of ours, may take to answer.
    pub(crate) patience: Duration,
}

/// A script of ours, run as root and untouched by the spec's env and workdir.
pub(crate) fn script(text: &str, args: &[&str]) -> Exec {
    let text = format!("PATH=$PATH:/usr/sbin:/usr/bin:/sbin:/bin\n{text}");
    Exec::new([SHELL, "-c", &text, "sandkeep"].iter().chain(args).copied())
        .internal(Some(User::root()), Some(GuestPath::root()))
}

/// The output of a script of ours that had to succeed.
pub(crate) fn succeeded(output: Output, doing: &str) -> Result<Output> {
    let kind = match output.code() {
        Some(0) => return Ok(output),
        Some(127) => ErrorKind::MissingTool,
        Some(_) => ErrorKind::CommandFailed,
        None => ErrorKind::Timeout,
    };
    let advice =
        if kind == ErrorKind::MissingTool { "\nuse an image that has that program" } else { "" };
    Err(Error::new(kind, format!("cannot {doing}: the guest's shell {}{advice}", output.summary())))
}

impl Guest {
    /// Runs a short script of ours, which must succeed.
    pub(crate) async fn require(&self, doing: &str, script: Exec) -> Result<Output> {
        succeeded(self.run(script.timeout(self.patience)).await?, doing)
    }

    /// Leaves `argv` running under a supervisor, with the spec's env and workdir.
    pub(crate) async fn detach(
        &self,
        name: &str,
        logs: [&str; 2],
        user: Option<&User>,
        argv: &[String],
    ) -> Result<()> {
        let launcher = [
            SHELL,
            "-c",
            include_str!("detach.sh"),
            "sandkeep",
            &wrapper::supervisor(),
            name,
            logs[0],
            logs[1],
        ];
        let argv = wrapper::keep_odd_variables(&self.instance.record.config.env, argv);
        let mut exec = Exec::new(launcher.into_iter().map(str::to_owned).chain(argv));
        if let Some(user) = user {
            exec = exec.user(user);
        }
        self.require(&format!("start the {name} process"), exec).await.map(drop)
    }

    /// What the guest shows of its memory and processes, after `marker` is put there, if given.
    pub(crate) async fn evidence(&self, marker: Option<&str>) -> Result<Evidence> {
        // In a container the workload is process 1. In a microVM that is the guest's agent.
        let workload = (!self.backend.capabilities().vm_isolation).then_some("1");
        let args: Vec<_> = [marker.unwrap_or_default()].into_iter().chain(workload).collect();
        let output = self
            .require("read the guest's processes", script(include_str!("evidence.sh"), &args))
            .await?;
        let text = output.stdout_text();
        let mut lines = text.lines();
        let marker = lines.next().unwrap_or_default();
        let process = |line: &str| {
            let (pid, started) = line.split_once(' ')?;
            Some(Process::new(pid.parse().ok()?, started.parse().ok()?))
        };
        Ok(Evidence::new(marker, lines.filter_map(process).collect()))
    }
}
