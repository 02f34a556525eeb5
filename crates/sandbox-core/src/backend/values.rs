//! What is handed to a backend, and what it hands back.

use std::fmt;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::pin::Pin;
use std::sync::Arc;

use async_trait::async_trait;
use checkpoint_registry::{Artifact, SandboxRecord};
use futures_util::future::BoxFuture;
use futures_util::stream::BoxStream;
use sandbox_spec::{Argv, Config, Env, GuestPath, Ready, Signal, User, Workload};
use tokio::io::{AsyncRead, AsyncWrite};

use crate::error::if_present;
use crate::{Chunk, Error, ErrorKind, Result, TerminalSize};

const TERMINAL_SIZE: &str = "terminal-size";

/// A source of bytes.
pub type Reader = Pin<Box<dyn AsyncRead + Send>>;

/// A sink for bytes.
pub type Writer = Pin<Box<dyn AsyncWrite + Send>>;

/// Changes the size of a command's terminal.
pub type Resize = Arc<dyn Fn(TerminalSize) -> BoxFuture<'static, Result<()>> + Send + Sync>;

/// What sets a backend apart. The common code asks these, and never a backend's name.
#[derive(Debug, Clone, Copy, Default)]
#[non_exhaustive]
pub struct Capabilities {
    /// Each sandbox has a kernel of its own.
    pub vm_isolation: bool,
    /// A checkpoint can hold memory and processes.
    pub full_checkpoints: bool,
    /// A capture is consistent only while the guest is frozen.
    pub captures_frozen: bool,
    /// Files can be copied without the guest's help, except to and from its memory.
    pub copies_from_outside: bool,
    /// Its own errors cannot pass for a command's, so an image with no shell can run one.
    pub execs_without_shell: bool,
    /// Dropping a [`Channel`] kills its command.
    pub exec_dies_with_channel: bool,
    /// An exec fails if its command leaves input unread, so the guest must discard that.
    pub exec_needs_input_read: bool,
    /// A command that dies of a signal has the exit code 128 plus its number, with no shell's help.
    pub exec_reports_signals: bool,
    /// Host ports are chosen when a sandbox is made, so only a new one can have others.
    pub fixes_ports_at_create: bool,
}

/// A sandbox, as a backend sees it.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Instance {
    /// Its name, id, spec and workload.
    pub record: SandboxRecord,
    /// A private folder on the caller's machine, for the backend's notes about it.
    pub folder: PathBuf,
}

impl Instance {
    /// A note in the folder, if there is one.
    pub(crate) fn note(&self, name: &str) -> Option<Vec<u8>> {
        std::fs::read(self.folder.join(name)).ok()
    }

    /// Notes are not synced: each only saves a question to the backend, or is void after a reboot.
    pub(crate) fn write_note(&self, name: &str, bytes: &[u8]) -> Result<()> {
        let failed = |cause: std::io::Error| match cause.kind() {
            std::io::ErrorKind::NotFound => self.removed(),
            _ => Error::at(&self.folder)(cause),
        };
        let mut file = tempfile::NamedTempFile::new_in(&self.folder).map_err(failed)?;
        let written =
            file.write_all(bytes).and_then(|()| Ok(file.persist(self.folder.join(name))?));
        written.map(drop).map_err(failed)
    }

    pub(crate) fn removed(&self) -> Error {
        Error::new(
            ErrorKind::NotFound,
            format!("the sandbox {} has been removed", self.record.name),
        )
    }

    /// The size that the workload's terminal starts with, if the caller gave one.
    pub fn terminal_size(&self) -> Option<TerminalSize> {
        let [columns, rows] = serde_json::from_slice(&self.note(TERMINAL_SIZE)?).ok()?;
        Some(TerminalSize { columns, rows })
    }

    pub(crate) fn note_terminal_size(&self, size: TerminalSize) -> Result<()> {
        self.write_note(TERMINAL_SIZE, format!("[{},{}]", size.columns, size.rows).as_bytes())
    }

    pub(crate) fn remove_note(&self, name: &str) -> Result<()> {
        let removed = if_present(std::fs::remove_file(self.folder.join(name)));
        removed.map(drop).map_err(Error::at(&self.folder))
    }
}

/// Saved state, and the folder that a backend may keep it in.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Saved<'a> {
    /// Its id and scope.
    pub artifact: &'a Artifact,
    /// A private folder on the caller's machine.
    pub folder: &'a Path,
}

/// An image's defaults. An empty text stands for one that the image does not set.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct ImageInfo {
    /// Tells this content from any other that has had the name.
    pub digest: String,
    /// The entrypoint.
    pub entrypoint: Vec<String>,
    /// The command.
    pub command: Vec<String>,
    /// The variables.
    pub env: Env,
    /// The user.
    pub user: String,
    /// The working folder.
    pub workdir: String,
    /// The signal that asks the workload to end.
    pub stop_signal: String,
    /// The command of its health check, if the backend can read one.
    pub health_check: Option<Vec<String>>,
}

impl ImageInfo {
    /// What a sandbox of this image runs.
    pub(crate) fn workload(&self, config: &Config) -> Result<Workload> {
        let stop_signal = config.stop_signal.clone().unwrap_or_else(|| {
            self.stop_signal.to_ascii_uppercase().parse().unwrap_or_else(|_| Signal::terminate())
        });
        Ok(Workload::new(config.resolve_argv(&self.entrypoint, &self.command)?, stop_signal))
    }

    /// Fills in what the spec leaves to the image, so that a checkpoint needs no image to tell it.
    pub(crate) fn complete(&self, config: &mut Config) {
        config.user = config.user.take().or_else(|| self.user.parse().ok());
        config.workdir = config.workdir.take().or_else(|| self.workdir.parse().ok());
        // Commands run under a shell, which may drop a name such as `a.b` unless it is set again.
        let is_plain = |key: &str| {
            !key.starts_with(|c: char| c.is_ascii_digit())
                && key.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_')
        };
        for (key, value) in self.env.iter().filter(|(key, _)| !is_plain(key)) {
            if config.env.get(key).is_none() {
                let _valid_in_one_env = config.env.set(key, value);
            }
        }
        if let Some(command) = &self.health_check {
            for check in config.ready.iter_mut().filter(|check| **check == Ready::HealthCheck) {
                *check = Ready::exec(command);
            }
        }
    }
}

/// A command to start, with the sandbox's defaults already filled in.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct ExecRequest {
    /// The program and its arguments.
    pub argv: Argv,
    /// Variables to add to the image's.
    pub env: Env,
    /// The working folder.
    pub workdir: Option<GuestPath>,
    /// The user.
    pub user: Option<User>,
    /// Whether the caller has input for it. If not, its stdin is empty.
    pub stdin: bool,
    /// The size of its terminal, if it gets one.
    pub terminal: Option<TerminalSize>,
}

/// The ends of a running command.
#[non_exhaustive]
pub struct Channel {
    /// Its output, as it comes.
    pub output: BoxStream<'static, Result<Chunk>>,
    /// Its exit code. Awaited once the output has ended.
    pub exit: BoxFuture<'static, Result<i32>>,
    /// Its input, if that was asked for.
    pub stdin: Option<Writer>,
    /// Set if it has a terminal.
    pub resize: Option<Resize>,
}

impl Channel {
    /// A channel with no input and no terminal.
    pub fn new(
        output: BoxStream<'static, Result<Chunk>>,
        exit: BoxFuture<'static, Result<i32>>,
    ) -> Self {
        Self { output, exit, stdin: None, resize: None }
    }
}

impl fmt::Debug for Channel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Channel").finish_non_exhaustive()
    }
}

/// The volumes that a capture holds.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Captured {
    /// All of them.
    pub volumes: Vec<GuestPath>,
    /// Those whose files are in the image.
    pub volumes_in_image: Vec<GuestPath>,
}

/// Holds a guest still for a capture.
#[async_trait]
pub trait Pause: Send + Sync {
    /// Freezes the guest, if this capture needs that.
    async fn begin(&self) -> Result<()>;

    /// Lets it run on, if it is meant to. After a failure, the caller does this itself.
    async fn end(&self) -> Result<()>;
}

/// What is at a guest path.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum FileKind {
    /// Nothing.
    Missing,
    /// A folder.
    Folder,
    /// Anything else.
    File,
}

/// The result of a step that has a fallback.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Attempt {
    /// It worked.
    Done,
    /// It did not, for this reason, and the sandbox is as it was.
    Declined(String),
}
