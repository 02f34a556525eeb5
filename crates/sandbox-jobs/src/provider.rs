//! What the orchestrator needs from whoever supplies the sandbox.

use std::collections::BTreeMap;
use std::fmt;
use std::pin::Pin;
use std::time::Duration;

use async_trait::async_trait;
use sandbox_error::{Error, ErrorKind, Result};
use tokio::io::{AsyncRead, AsyncWrite};

use crate::Source;

/// One sandbox, from any provider. sandbox-core's `Sandbox` is one.
///
/// Only [`run`](Self::run) is required. The others fail with [`ErrorKind::Unsupported`].
#[async_trait]
pub trait Runtime: Send + Sync + 'static {
    /// Runs a script with a POSIX `sh`, without input. A failure of the script is no error.
    async fn run(&self, request: Request) -> Result<Finished>;

    /// Puts a file or a folder at the absolute path `to`, making the folders above it.
    async fn upload(&self, source: &Source, to: &str) -> Result<()> {
        let _ = (source, to);
        Err(unsupported("upload files"))
    }

    /// Reads the file at the absolute path `path`.
    async fn download(&self, path: &str) -> Result<Vec<u8>> {
        let _ = path;
        Err(unsupported("download files"))
    }

    /// Starts a script with `sh -c`, and keeps its input and output open. Sessions need this.
    async fn spawn(&self, script: &str) -> Result<Pipe> {
        let _ = script;
        Err(unsupported("keep a session open"))
    }

    /// Removes the sandbox.
    async fn tear_down(&self) -> Result<()> {
        Err(unsupported("tear its sandbox down"))
    }
}

/// Makes sandboxes. sandbox-core's `Client` is one.
#[async_trait]
pub trait Provider: Sync {
    /// Starts a sandbox. At the request's timeout this future is dropped, and must leave nothing.
    async fn provision(&self, request: &Provision) -> Result<Box<dyn Runtime>>;
}

fn unsupported(ability: &str) -> Error {
    Error::new(ErrorKind::Unsupported, format!("this provider cannot {ability}"))
}

/// The sandbox that a job wants.
#[derive(Debug, Clone)]
#[non_exhaustive]
#[must_use]
pub struct Provision {
    /// Its image.
    pub image: String,
    /// Its name, if it matters.
    pub name: Option<String>,
    /// Its labels.
    pub labels: BTreeMap<String, String>,
    /// Variables for every script.
    pub env: BTreeMap<String, String>,
    /// The folder in which scripts start.
    pub workdir: Option<String>,
    /// How long provisioning may take.
    pub timeout: Option<Duration>,
}

impl Provision {
    /// A sandbox from `image`.
    pub fn new(image: impl Into<String>) -> Self {
        let (labels, env) = Default::default();
        Self { image: image.into(), name: None, labels, env, workdir: None, timeout: None }
    }

    /// Names it.
    pub fn name(self, name: impl Into<String>) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    /// Adds a label.
    pub fn label(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.labels.insert(key.into(), value.into());
        self
    }

    /// Sets a variable for every script.
    pub fn env(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.env.insert(key.into(), value.into());
        self
    }

    /// Sets the folder in which scripts start.
    pub fn workdir(self, path: impl Into<String>) -> Self {
        Self { workdir: Some(path.into()), ..self }
    }

    /// Bounds how long provisioning may take.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }
}

/// A script for a [`Runtime`] to run. It already changes folder and merges its own streams.
#[derive(Clone)]
#[non_exhaustive]
pub struct Request {
    /// The shell text.
    pub script: String,
    /// Its variables. They may be secrets, so keep them out of argv and logs.
    pub env: BTreeMap<String, String>,
    /// When to kill it, and finish with no exit code.
    pub timeout: Option<Duration>,
}

impl fmt::Debug for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Request").field("script", &self.script).finish_non_exhaustive()
    }
}

/// What a [`Runtime`] saw of a script.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Finished {
    pub(crate) output: Vec<u8>,
    pub(crate) exit_code: Option<i32>,
    pub(crate) command_id: Option<String>,
}

impl Finished {
    /// Its standard output, and its exit code if one was seen.
    pub fn new(output: Vec<u8>, exit_code: Option<i32>) -> Self {
        Self { output, exit_code, command_id: None }
    }

    /// Adds the provider's id for the command.
    #[must_use]
    pub fn command_id(self, id: impl Into<String>) -> Self {
        Self { command_id: Some(id.into()), ..self }
    }
}

/// The input and output of a script that is running.
pub struct Pipe {
    pub(crate) input: Pin<Box<dyn AsyncWrite + Send>>,
    pub(crate) output: Pin<Box<dyn AsyncRead + Send>>,
}

impl Pipe {
    /// Both must carry bytes unchanged, so no terminal. Dropping `input` must end the script's input.
    pub fn new(
        input: impl AsyncWrite + Send + 'static,
        output: impl AsyncRead + Send + 'static,
    ) -> Self {
        Self { input: Box::pin(input), output: Box::pin(output) }
    }
}

impl fmt::Debug for Pipe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pipe").finish_non_exhaustive()
    }
}
