//! A home for each test, and an owner in another process that a test can kill.

use std::fmt::Debug;
use std::io::{BufRead, BufReader, Read};
use std::ops::Deref;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use sandbox_core::{Client, ClientBuilder, ErrorKind, Exec, Result, Sandbox, Spec, blocking};
use tempfile::TempDir;

const OWNER_HOME: &str = "SANDKEEP_TEST_OWNER_HOME";

/// Ends at once when asked to, which `sleep` as process 1 does not.
pub(crate) const IDLE: &str = "trap 'exit 0' TERM; sleep 600 & wait";

/// A workload that runs `script` and then stays up.
pub(crate) fn after(script: &str) -> Spec {
    Spec::new("busybox:lab").memory("256M").command(["sh", "-c", &format!("{script}\n{IDLE}")])
}

/// Whatever is recorded in it is removed when this is dropped.
pub(crate) struct Home {
    pub(crate) folder: TempDir,
    keep: Client,
}

impl Home {
    pub(crate) fn on(backend: &str) -> Self {
        Self::with(Client::builder().backend(backend))
    }

    pub(crate) fn with(builder: ClientBuilder) -> Self {
        let folder = tempfile::Builder::new().prefix("it's $home").tempdir().unwrap();
        Self { keep: builder.home(folder.path()).build().unwrap(), folder }
    }

    pub(crate) async fn names(&self) -> Vec<String> {
        self.list().await.unwrap().items.iter().map(|info| info.name.to_string()).collect()
    }

    /// Runs the calling test again in a new process, where [`as_owner`] gives this home.
    pub(crate) fn owner(&self, env: &[(&str, &str)]) -> Owner {
        let mut child = Command::new(env::current_exe().unwrap())
            .args(["--ignored", "--nocapture", "--exact", thread::current().name().unwrap()])
            .env(OWNER_HOME, self.folder.path())
            .envs(env.iter().copied())
            .process_group(0)
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        Owner { output: BufReader::new(child.stdout.take().unwrap()), child }
    }
}

impl Deref for Home {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.keep
    }
}

impl Drop for Home {
    fn drop(&mut self) {
        let keep = self.keep.clone();
        let clear = async move {
            for info in keep.list().await?.items {
                keep.get(info.name).await?.remove().await?;
            }
            keep.prune(Some(Duration::ZERO)).await
        };
        let _ = thread::spawn(|| blocking::block_on(clear)).join();
    }
}

/// Set in a process that [`Home::owner`] started.
pub(crate) fn as_owner(backend: &str) -> Option<Client> {
    env::var_os(OWNER_HOME)
        .map(|home| Client::builder().home(home).backend(backend).build().unwrap())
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
        run("sh", &["-c", "kill -KILL -$0", &self.child.id().to_string()]).unwrap();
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
pub(crate) fn run(program: impl AsRef<Path>, arguments: &[&str]) -> Option<String> {
    let output = Command::new(program.as_ref()).args(arguments).output().unwrap();
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

pub(crate) async fn sh(sandbox: &Sandbox, script: &str) -> String {
    let output = sandbox.exec(Exec::shell(script)).await.unwrap();
    output.ensure_success().unwrap().stdout_text().trim().to_owned()
}

#[track_caller]
pub(crate) fn refused<T: Debug>(result: Result<T>, kind: ErrorKind, words: &[&str]) -> String {
    let error = result.unwrap_err();
    assert_eq!(error.kind(), kind, "{error}");
    assert!(words.iter().all(|words| error.to_string().contains(words)), "{error}");
    error.to_string()
}

pub(crate) async fn eventually(what: &str, holds: impl AsyncFn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !holds().await {
        assert!(Instant::now() < deadline, "never saw that {what}");
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
}
