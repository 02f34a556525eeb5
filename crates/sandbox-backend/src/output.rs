//! What a command printed, and how it ended.

use std::borrow::Cow;
use std::fmt;

use bytes::Bytes;
use guest_protocol::log::last_lines;

use crate::{Error, ErrorKind, Result};

/// A piece of output, byte for byte.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Chunk {
    /// From standard output, or from the terminal.
    Stdout(Bytes),
    /// From standard error.
    Stderr(Bytes),
}

impl Chunk {
    /// The bytes, whichever stream they came from.
    pub fn bytes(&self) -> &Bytes {
        let (Self::Stdout(bytes) | Self::Stderr(bytes)) = self;
        bytes
    }
}

/// How a command ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Exit {
    /// With this code. A death by signal is 128 plus its number.
    Code(i32),
    /// Its timeout passed.
    TimedOut {
        /// Whether its processes were seen to be gone. If not, they may still run.
        killed: bool,
    },
}

impl Exit {
    /// The exit code, unless it timed out.
    pub fn code(self) -> Option<i32> {
        match self {
            Self::Code(code) => Some(code),
            Self::TimedOut { .. } => None,
        }
    }
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Code(code) => write!(f, "exited with {code}"),
            Self::TimedOut { killed: true } => f.write_str("timed out and was killed"),
            Self::TimedOut { killed: false } => f.write_str("timed out, and may still be running"),
        }
    }
}

/// A finished command. A failure in the guest is a result; see [`Output::ensure_success`].
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Output {
    /// How it ended.
    pub exit: Exit,
    /// Its standard output.
    pub stdout: Vec<u8>,
    /// Its standard error.
    pub stderr: Vec<u8>,
}

impl Output {
    /// The exit code, unless it timed out.
    pub fn code(&self) -> Option<i32> {
        self.exit.code()
    }

    /// Its standard output as text, with invalid UTF-8 replaced.
    pub fn stdout_text(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.stdout)
    }

    /// Its standard error as text, with invalid UTF-8 replaced.
    pub fn stderr_text(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.stderr)
    }

    /// Turns anything but exit code 0 into an error that shows the end of the output.
    pub fn ensure_success(self) -> Result<Self> {
        let kind = match self.exit {
            Exit::Code(0) => return Ok(self),
            Exit::Code(_) => ErrorKind::CommandFailed,
            Exit::TimedOut { .. } => ErrorKind::Timeout,
        };
        Err(Error::new(kind, format!("the command {}", self.summary())))
    }

    /// Like [`Output::ensure_success`], for an internal script. `doing` follows "cannot" in the error.
    pub(crate) fn ensure_done(self, doing: &str) -> Result<Self> {
        let (kind, advice) = match self.code() {
            Some(0) => return Ok(self),
            Some(127) => (ErrorKind::MissingTool, "\nuse an image that has that program"),
            Some(_) => (ErrorKind::CommandFailed, ""),
            None => (ErrorKind::Timeout, ""),
        };
        Err(Error::new(
            kind,
            format!("cannot {doing}: the guest's shell {}{advice}", self.summary()),
        ))
    }

    /// How it ended, and the end of its output, to follow its name in a message.
    pub fn summary(&self) -> String {
        format!("{}{}{}", self.exit, last_lines(&self.stdout), last_lines(&self.stderr))
    }
}
