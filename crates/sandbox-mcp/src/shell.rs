//! The shell that commands share.

use std::time::Duration;

use sandbox_core::Session;
use sandbox_core::job::{Run, Script};
use sandbox_core::{Error, ErrorKind, Result, Sandbox};
use tokio::sync::Mutex;

/// It is opened when it is first needed, and again after it was lost.
#[derive(Debug, Default)]
pub(crate) struct Shell(Mutex<Option<Session>>);

impl Shell {
    /// Dropping the future kills the command.
    pub(crate) async fn run(&self, sandbox: &Sandbox, text: &str, limit: Duration) -> Result<Run> {
        let ran = self.session(sandbox).await?.run(Script::new(text).timeout(limit)).await;
        if ran.as_ref().is_err_and(|error| error.kind() == ErrorKind::NotRunning) {
            self.close().await;
        }
        ran
    }

    /// Leaves a path that is absolute, and takes another from the shell's folder.
    pub(crate) async fn resolve(&self, sandbox: &Sandbox, path: &str) -> Result<String> {
        if path.starts_with('/') {
            return Ok(path.to_owned());
        }
        // After a `set -x`, the shell would also tell what it runs.
        let ask = r#"{ \command printf %s "$PWD"; } 2>/dev/null"#;
        let answer = self.run(sandbox, ask, Duration::from_secs(60)).await?;
        let folder = answer.text();
        if answer.exit_code != Some(0) || !folder.starts_with('/') {
            let message = "the shell did not say which folder it is in; give an absolute path";
            return Err(Error::new(ErrorKind::CommandFailed, message));
        }
        Ok(format!("{}/{path}", folder.trim_end_matches('/')))
    }

    /// The next command opens a new one.
    pub(crate) async fn close(&self) {
        self.0.lock().await.take();
    }

    async fn session(&self, sandbox: &Sandbox) -> Result<Session> {
        let mut open = self.0.lock().await;
        if let Some(session) = &*open {
            return Ok(session.clone());
        }
        // Its workload may have been killed, and a model has no other way to bring it back.
        sandbox.start().await?;
        Ok(open.insert(sandbox.session().await?).clone())
    }
}
