//! The real binary, in a scratch home.

#![allow(dead_code, reason = "each test program uses a part")]

use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

pub(crate) struct Sandkeep {
    scratch: TempDir,
    env: Vec<(OsString, OsString)>,
}

#[derive(Debug)]
pub(crate) struct Ran {
    pub(crate) code: i32,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Sandkeep {
    pub(crate) fn on(backend: &str) -> Self {
        let mut keep = Self { scratch: tempfile::tempdir().unwrap(), env: Vec::new() };
        keep.set("SANDKEEP_HOME", keep.path("home")).set("SANDKEEP_BACKEND", backend);
        keep
    }

    pub(crate) fn set(&mut self, key: &str, value: impl AsRef<OsStr>) -> &mut Self {
        self.env.push((key.into(), value.as_ref().into()));
        self
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    /// `line` is split as a shell would, and runs in the scratch folder.
    pub(crate) fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_sandkeep"));
        command
            .args(shlex::split(line).unwrap())
            .envs(self.env.iter().cloned())
            .current_dir(self.scratch.path());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// Its stdin stays open all the while, as under a test runner.
    pub(crate) fn run(&self, line: &str) -> Ran {
        let mut child = self.command(line).spawn().unwrap();
        let _open = child.stdin.take();
        Ran::of(child)
    }

    pub(crate) fn feed(&self, line: &str, input: impl AsRef<[u8]>) -> Ran {
        let mut child = self.command(line).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input.as_ref()).unwrap();
        Ran::of(child)
    }

    #[track_caller]
    pub(crate) fn ok(&self, line: &str) -> String {
        let ran = self.run(line);
        assert_eq!(ran.code, 0, "{line}: {ran:?}");
        ran.stdout.trim_end().to_owned()
    }

    #[track_caller]
    pub(crate) fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.ok(&format!("--json {line}"))).unwrap()
    }

    #[track_caller]
    pub(crate) fn fails(&self, line: &str, code: i32, words: &str) {
        let ran = self.run(line);
        assert!(ran.code == code && ran.stderr.contains(words), "{line}: {ran:?}");
    }
}

impl Ran {
    pub(crate) fn of(child: std::process::Child) -> Self {
        let output = child.wait_with_output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr]
            .map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Self { code: output.status.code().unwrap_or(-1), stdout, stderr }
    }
}

impl Drop for Sandkeep {
    fn drop(&mut self) {
        for name in self.run("ls -q").stdout.lines() {
            self.run(&format!("rm {name}"));
        }
        self.run("prune --older-than 0");
    }
}

/// Container names are shared by all tests.
pub(crate) fn unique(name: &str) -> String {
    format!("{name}-{}", std::process::id())
}
