//! Shells that stay open, so that a command costs no exec and keeps its folder and variables.
//!
//! ```no_run
//! # async fn steps(sandbox: sandbox_core::Sandbox) -> sandbox_core::Result<()> {
//! let session = sandbox.session().await?;
//! session.run("cd /tmp; greeting=hello").await?;
//! assert_eq!(session.run("echo $greeting from $PWD").await?.text(), "hello from /tmp\n");
//! # Ok(())
//! # }
//! ```

pub use sandbox_jobs::Session;

use crate::{Result, SandboxHandle};

impl SandboxHandle {
    /// Opens a shell with the sandbox's env, workdir and user.
    pub async fn session(&self) -> Result<Session> {
        Session::open(&self.running().await?).await
    }
}
