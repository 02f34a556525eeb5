//! Starting a command that nobody waits for.

use sandbox_spec::Argv;

use super::Exec;
use crate::backend::{ExecRequest, lacks};
use crate::guest::{Guest, SHELL, wrapper};
use crate::{Error, ErrorKind, Result};

impl Guest {
    pub(crate) async fn spawn_detached(&self, exec: Exec) -> Result<()> {
        let request = exec.resolve(&self.instance.record.config)?;
        if request.stdin || exec.timeout.is_some() {
            return Err(Error::new(
                ErrorKind::Invalid,
                "a detached command can have neither input nor a timeout; leave them out",
            ));
        }
        match self.backend.exec_detached(&self.instance, &request).await {
            Err(error) if error.kind() == ErrorKind::Unsupported => {
                self.detach_with_shell(request).await
            }
            started => started,
        }
    }

    async fn detach_with_shell(&self, request: ExecRequest) -> Result<()> {
        if request.terminal.is_some() {
            return Err(lacks(&*self.backend, "give a detached command a terminal"));
        }
        let command = request.argv.words();
        let launcher = [SHELL, "-c", &wrapper::for_background(), "sandkeep", &command[0]];
        let argv = launcher.map(str::to_owned).into_iter();
        let argv = Argv::new(argv.chain(wrapper::keep_odd_variables(&request.env, command)))?;
        self.require("start the command", Exec::resolved(ExecRequest { argv, ..request }))
            .await
            .map(drop)
    }
}
