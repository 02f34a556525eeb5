//! A script to run, and the record of its run.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::time::{Duration, Instant, SystemTime};

use guest_protocol::log::last_lines;
use guest_protocol::quote;
use sandbox_error::{Error, ErrorKind, Result};
use sandbox_io::background::within;

use crate::{Finished, Request, Runtime};

const MAX_SCRIPT: usize = 4 << 20;

/// How long past a script's timeout a provider may take to kill it and say so.
pub(crate) const KILL_TIME: Duration = Duration::from_secs(60);

/// POSIX shell text, and how to run it. Text converts into one.
#[derive(Clone)]
#[must_use]
pub struct Script {
    text: String,
    cwd: Option<String>,
    env: BTreeMap<String, String>,
    pub(crate) timeout: Option<Duration>,
    pub(crate) session: Option<String>,
}

impl<T: Into<String>> From<T> for Script {
    fn from(text: T) -> Self {
        Self::new(text)
    }
}

impl Script {
    /// A script that gets no input and has no timeout.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), cwd: None, env: BTreeMap::new(), timeout: None, session: None }
    }

    /// Changes to this folder first. If that fails, so does the run, and the script is not started.
    pub fn cwd(self, path: impl Into<String>) -> Self {
        Self { cwd: Some(path.into()), ..self }
    }

    /// Exports a variable first.
    pub fn env(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.env.insert(key.into(), value.into());
        self
    }

    /// Kills it, and what it started, after this long.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    /// Runs it in the orchestrator's shell of this name, which is opened on first use and then kept open.
    ///
    /// The shell keeps its folder and variables, those from [`cwd`](Self::cwd) and
    /// [`env`](Self::env) too. Scripts for one session take turns.
    pub fn session(self, name: impl Into<String>) -> Self {
        Self { session: Some(name.into()), ..self }
    }

    pub(crate) fn check(&self) -> Result<()> {
        let texts = || [&self.text].into_iter().chain(&self.cwd).chain(self.env.values());
        if texts().map(String::len).sum::<usize>() > MAX_SCRIPT {
            let message =
                "the script and its variables are over the limit of 4 MiB; upload it as a file";
            return Err(Error::new(ErrorKind::LimitExceeded, message));
        }
        if texts().any(|text| text.contains('\0')) {
            return Err(Error::new(
                ErrorKind::Invalid,
                "a script, its folder and its variables cannot hold a NUL",
            ));
        }
        let is_name = |key: &str| {
            key.starts_with(|c: char| !c.is_ascii_digit())
                && key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        match self.env.keys().find(|key| !is_name(key)) {
            Some(key) => {
                let message =
                    format!("{key:?} is no name for a shell variable; use letters, digits and _");
                Err(Error::new(ErrorKind::Invalid, message))
            }
            None => Ok(()),
        }
    }

    /// Runs it in a shell of its own.
    pub(crate) async fn run_once(self, runtime: &dyn Runtime) -> Result<Finished> {
        self.check()?;
        let limit = self.timeout.unwrap_or(Duration::MAX).saturating_add(KILL_TIME);
        let script = format!("exec 2>&1; {}eval {}", self.change_folder(), quote(&self.text));
        let request = Request { script, env: self.env, timeout: self.timeout };
        within(limit, "a script that was to time out", runtime.run(request)).await
    }

    pub(crate) fn into_session_command(self) -> String {
        if self.cwd.is_none() && self.env.is_empty() {
            return self.text;
        }
        format!("{}{}eval {}", exports(&self.env), self.change_folder(), quote(&self.text))
    }

    fn change_folder(&self) -> String {
        // The ./ keeps `-` and CDPATH from giving a relative path another meaning.
        let cd = |path: &String| {
            format!("cd {}{} && ", if path.starts_with('/') { "" } else { "./" }, quote(path))
        };
        self.cwd.as_ref().map(cd).unwrap_or_default()
    }
}

impl fmt::Debug for Script {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Script")
            .field("text", &self.text)
            .field("session", &self.session)
            .finish_non_exhaustive()
    }
}

pub(crate) fn exports(env: &BTreeMap<String, String>) -> String {
    env.iter().map(|(key, value)| format!("export {key}={}; ", quote(value))).collect()
}

/// A script that has run. Its failure is a result; see [`Run::ensure_success`].
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Run {
    /// Its stdout and stderr, merged in the guest and so in the order written.
    pub output: Vec<u8>,
    /// None if it timed out, or if the provider saw no exit code.
    pub exit_code: Option<i32>,
    /// The provider's id for it. Our sandboxes also give it to the script, as `SANDKEEP_COMMAND_ID`;
    /// in a session it is the session's id and a count.
    pub command_id: Option<String>,
    /// When it was asked for, by the host's clock.
    pub started: SystemTime,
    /// When its result was in.
    pub ended: SystemTime,
    /// The time between the two.
    pub duration: Duration,
}

impl Run {
    pub(crate) async fn timed(work: impl Future<Output = Result<Finished>>) -> Result<Self> {
        let (started, clock) = (SystemTime::now(), Instant::now());
        let Finished { output, exit_code, command_id } = work.await?;
        let duration = clock.elapsed();
        Ok(Self { output, exit_code, command_id, started, ended: started + duration, duration })
    }

    /// Its output as text, with invalid UTF-8 replaced.
    pub fn text(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.output)
    }

    /// Turns anything but exit code 0 into an error that shows the end of the output.
    pub fn ensure_success(self) -> Result<Self> {
        let (kind, how) = match self.exit_code {
            Some(0) => return Ok(self),
            Some(code) => (ErrorKind::CommandFailed, format!("exited with {code}")),
            None => (ErrorKind::Timeout, "timed out, or ended without an exit code".into()),
        };
        Err(Error::new(kind, format!("the script {how}{}", last_lines(&self.output))))
    }
}
