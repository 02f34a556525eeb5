//! Starting a command that nobody waits for.

use guest_protocol::command::in_background;
use sandbox_spec::Argv;

use super::Exec;
use crate::guest::Guest;
use crate::{Error, ErrorKind, ExecRequest, Result, lacks};

impl Guest {
    /// Starts a command and leaves it running. It has no input, and its output is discarded.
    pub async fn spawn_detached(&self, exec: Exec) -> Result<()> {
        let request = exec.resolve(&self.instance.record.config)?;
        if request.stdin || exec.timeout.is_some() {
            return Err(Error::new(
                ErrorKind::Invalid,
                "a detached command can have neither input nor a timeout; leave them out",
            ));
        }
        match self.backend.extras().streams {
            Some(streams) => streams.exec_detached(&self.instance, &request).await,
            None => self.detach_with_shell(request).await,
        }
    }

    async fn detach_with_shell(&self, request: ExecRequest) -> Result<()> {
        if request.terminal.is_some() {
            return Err(lacks(&*self.backend, "give a detached command a terminal"));
        }
        let argv = Argv::new(in_background(&request.env, request.argv.words()))?;
        self.require("start the command", Exec::resolved(ExecRequest { argv, ..request }))
            .await
            .map(drop)
    }
}
