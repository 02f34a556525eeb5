//! `msb exec`.

use sandbox_spec::{Argv, Env, GuestPath, SandboxName, User};

use crate::Invocation;

/// A command for a guest. msb boots a stopped sandbox to run it, so check its status first.
#[derive(Debug, Clone)]
#[must_use]
pub struct Exec(Invocation);

impl Exec {
    /// Output is forwarded as it comes, byte for byte. Give msb a pipe or null as stdin.
    pub fn streamed() -> Self {
        Self(Invocation::new(&["exec", "--stream"]))
    }

    /// The command gets a terminal. msb must have one too, on stdin and stdout.
    pub fn terminal() -> Self {
        Self(Invocation::new(&["exec", "--tty"]))
    }

    /// Adds variables. They go in argv, so that they cannot affect msb's own process.
    pub fn env(self, env: &Env) -> Self {
        Self(self.0.flags("env", env.iter().map(|(key, value)| format!("{key}={value}"))))
    }

    /// Sets the working folder.
    pub fn workdir(self, workdir: Option<&GuestPath>) -> Self {
        Self(self.0.flags("workdir", workdir))
    }

    /// Sets the user.
    pub fn user(self, user: Option<&User>) -> Self {
        Self(self.0.flags("user", user))
    }

    /// The call that runs `argv` in `sandbox`.
    pub fn run(self, sandbox: &SandboxName, argv: &Argv) -> Invocation {
        argv.words().iter().fold(self.0.word(sandbox).word("--"), Invocation::word)
    }
}
