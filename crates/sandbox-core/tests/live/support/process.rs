//! Other processes: programs of the host's, and the calling test run again.

use std::ffi::OsStr;
use std::io::{BufRead, BufReader, Read};
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStdout, Command, Output, Stdio};
use std::{env, thread};

use sandbox_core::Client;

use super::{Home, builder};

const PARENTS_HOME: &str = "SANDKEEP_TEST_PARENTS_HOME";

pub(crate) trait Rerun {
    /// Runs the calling test again in a new process, where [`parents_home`] gives this home.
    fn child(&self) -> Child;

    /// A child that can [`tell`] the test things, and that the test can kill.
    fn owner(&self, env: &[(&str, &str)]) -> Owner;

    /// The command for a child. The test harness names each thread after its test's path.
    fn rerun(&self) -> Command;
}

impl Rerun for Home {
    fn child(&self) -> Child {
        self.rerun().spawn().unwrap()
    }

    fn owner(&self, env: &[(&str, &str)]) -> Owner {
        let mut rerun = self.rerun();
        rerun.arg("--nocapture").envs(env.iter().copied()).process_group(0);
        let mut child = rerun.spawn().unwrap();
        Owner { output: BufReader::new(child.stdout.take().unwrap()), child }
    }

    fn rerun(&self) -> Command {
        let mut command = Command::new(env::current_exe().unwrap());
        command
            .args(["--ignored", "--exact", thread::current().name().unwrap()])
            .env(PARENTS_HOME, self.home())
            .env_remove("RUST_TEST_NOCAPTURE")
            .stdout(Stdio::piped());
        command
    }
}

/// Set in a process that [`Rerun::child`] or [`Rerun::owner`] started.
pub(crate) fn parents_home(backend: &str) -> Option<Client> {
    env::var_os(PARENTS_HOME).map(|home| builder(backend).home(home).build().unwrap())
}

pub(crate) fn succeeds(child: Child) {
    let output = child.wait_with_output().unwrap();
    let text = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && text.contains("1 passed"), "{text}");
}

/// Tells the test some words, which [`Owner::hear`] returns.
pub(crate) fn tell(words: &[&str]) {
    println!("\ntold: {}", words.join(" "));
}

pub(crate) struct Owner {
    child: Child,
    output: BufReader<ChildStdout>,
}

impl Owner {
    pub(crate) fn hear<const N: usize>(&mut self) -> [String; N] {
        let mut lines = self.output.by_ref().lines().map(Result::unwrap);
        let told = lines.find_map(|line| Some(line.strip_prefix("told: ")?.to_owned()));
        let words: Vec<_> = told.expect("the owner failed").split(' ').map(Into::into).collect();
        words.try_into().unwrap()
    }

    /// Kills its whole process group, as a test runner does.
    pub(crate) fn kill(self) {
        run("sh", &["-c", "kill -KILL -$0", &self.child.id().to_string()]);
        self.wait();
    }

    /// Returns once it has ended and nothing holds its output open.
    pub(crate) fn wait(mut self) {
        self.child.wait().unwrap();
        self.output.read_to_end(&mut Vec::new()).unwrap();
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// What a program printed, if it succeeded.
pub(crate) fn try_run(program: impl AsRef<OsStr>, arguments: &[&str]) -> Result<String, Output> {
    let output = Command::new(program).args(arguments).output().unwrap();
    let printed = String::from_utf8_lossy(&output.stdout).trim().to_owned();
    if output.status.success() { Ok(printed) } else { Err(output) }
}

#[track_caller]
pub(crate) fn run(program: impl AsRef<OsStr>, arguments: &[&str]) -> String {
    try_run(program, arguments).unwrap()
}
