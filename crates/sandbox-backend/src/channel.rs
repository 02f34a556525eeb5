//! A command on its way to a backend, and the streams that come back.

use std::fmt;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use futures_util::stream::BoxStream;
use sandbox_spec::{Argv, Env, GuestPath, User};

use crate::{Chunk, Result, Writer};

/// Changes the size of a command's terminal.
pub type Resize = Arc<dyn Fn(TerminalSize) -> BoxFuture<'static, Result<()>> + Send + Sync>;

/// The size of a terminal, in characters.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct TerminalSize {
    /// Its width.
    pub columns: u16,
    /// Its height.
    pub rows: u16,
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

impl ExecRequest {
    /// A command with the image's own defaults, no input and no terminal.
    pub fn new(argv: Argv) -> Self {
        Self { argv, env: Env::default(), workdir: None, user: None, stdin: false, terminal: None }
    }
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

    /// Adds the command's input, if it has one.
    #[must_use]
    pub fn with_stdin(self, stdin: Option<Writer>) -> Self {
        Self { stdin, ..self }
    }

    /// Adds the means to resize its terminal, if it has one.
    #[must_use]
    pub fn with_resize(self, resize: Option<Resize>) -> Self {
        Self { resize, ..self }
    }
}

impl fmt::Debug for Channel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Channel").finish_non_exhaustive()
    }
}
