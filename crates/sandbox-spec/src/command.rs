//! What runs in a sandbox: its workload and on-boot commands.

use serde::{Deserialize, Serialize};

use crate::error::{SpecError, invalid};
use crate::names::{Signal, User};

/// A program and its arguments, free of NUL bytes. It may be empty.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Vec<String>")]
pub struct Argv(Vec<String>);

impl Argv {
    /// A shell that waits for any usual stop signal. It exits with 127 in an image without `sleep`.
    pub fn idle() -> Self {
        let script = "PATH=$PATH:/usr/bin:/bin; trap 'exit 0' HUP INT QUIT TERM; \
            while sleep 86400 & wait $!; [ $? != 127 ]; do :; done; exit 127";
        Self(["/bin/sh", "-c", script].map(str::to_owned).into())
    }

    /// Checks each word.
    pub fn new(words: impl IntoIterator<Item = impl Into<String>>) -> Result<Self, SpecError> {
        let words: Vec<String> = words.into_iter().map(Into::into).collect();
        match words.iter().find(|word| word.contains('\0')) {
            Some(word) => Err(invalid("argument", word, "it cannot hold a NUL byte")),
            None => Ok(Self(words)),
        }
    }

    /// The words.
    pub fn words(&self) -> &[String] {
        &self.0
    }
}

impl TryFrom<Vec<String>> for Argv {
    type Error = SpecError;

    fn try_from(words: Vec<String>) -> Result<Self, SpecError> {
        Self::new(words)
    }
}

/// The process that a sandbox exists to run, with the image's defaults filled in.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Workload {
    /// The entrypoint, then the command.
    pub argv: Argv,
    /// The signal that asks it to end.
    pub stop_signal: Signal,
}

impl Workload {
    /// A workload from its parts.
    pub fn new(argv: Argv, stop_signal: Signal) -> Self {
        Self { argv, stop_signal }
    }
}

/// A shell command that runs at the first start and after each cold boot, never after a resume.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct OnBoot {
    /// The text given to `sh -c`.
    pub script: String,
    /// Who runs it, if not the sandbox's user.
    pub user: Option<User>,
    /// Whether the start goes on without waiting for it.
    pub background: bool,
}

impl OnBoot {
    /// A command that the start waits for, and fails with.
    pub fn shell(script: impl Into<String>) -> Self {
        Self { script: script.into(), user: None, background: false }
    }

    /// Leaves the command running.
    #[must_use]
    pub fn in_background(self) -> Self {
        Self { background: true, ..self }
    }

    /// Runs it as `user`.
    #[must_use]
    pub fn as_user(self, user: User) -> Self {
        Self { user: Some(user), ..self }
    }
}
