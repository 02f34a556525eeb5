//! A home for each test, and a way for a test to run part of itself in other processes.

use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use sandbox_core::{Checkpoint, Client, Result, Sandbox, Spec, blocking};
use tempfile::TempDir;

const CHILD_HOME: &str = "SANDKEEP_TEST_CHILD_HOME";

/// A workload that notes in `/stopped` that it was asked to end.
pub(crate) fn spec() -> Spec {
    let script = "trap 'echo cleanly >/stopped; exit' TERM; echo serving; sleep 600 & wait";
    Spec::new("busybox:lab").command(["sh", "-c", script]).memory("256M")
}

/// Whatever is recorded in it is removed when this is dropped.
pub(crate) struct Home {
    folder: TempDir,
    pub(crate) keep: Client,
}

impl Home {
    pub(crate) fn on(backend: &str) -> Self {
        let folder = TempDir::new().unwrap();
        Self { keep: client(folder.path(), backend), folder }
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Runs the calling test again in a new process, where [`parents_home`] gives this home.
    pub(crate) fn child(&self) -> Child {
        Command::new(env::current_exe().unwrap())
            .args(["--ignored", "--exact", thread::current().name().unwrap()])
            .env(CHILD_HOME, self.folder.path())
            .env_remove("RUST_TEST_NOCAPTURE")
            .stdout(Stdio::piped())
            .spawn()
            .unwrap()
    }

    /// A checkpoint whose `/data` says `seeded`.
    pub(crate) async fn seeded(&self, spec: Spec) -> Result<Checkpoint> {
        self.keep.seed("", spec, async |it| Ok(it.write_file("/data", "seeded").await?)).await
    }

    pub(crate) async fn sandboxes(&self) -> Vec<String> {
        let listing = self.keep.list().await.unwrap();
        listing.items.iter().map(|info| info.name.to_string()).collect()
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

fn client(home: &Path, backend: &str) -> Client {
    Client::builder().home(home).backend(backend).build().unwrap()
}

/// Set in a process that [`Home::child`] started.
pub(crate) fn parents_home() -> Option<Client> {
    env::var_os(CHILD_HOME).map(|home| client(home.as_ref(), "docker"))
}

pub(crate) fn succeeds(child: Child) {
    let output = child.wait_with_output().unwrap();
    let text = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && text.contains("1 passed"), "{text}");
}

pub(crate) async fn read(sandbox: &Sandbox, path: &str) -> String {
    String::from_utf8(sandbox.read_file(path).await.unwrap()).unwrap()
}

pub(crate) async fn eventually(what: &str, holds: impl AsyncFn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(90);
    while !holds().await {
        assert!(Instant::now() < deadline, "never saw that {what}");
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}

pub(crate) fn docker(arguments: &[&str]) -> bool {
    Command::new("docker").args(arguments).output().unwrap().status.success()
}
