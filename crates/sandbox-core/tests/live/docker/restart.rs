//! The engine stops, or is killed, in the middle of each long operation, and then comes back.
//!
//! The operation must end, with a typed error or with a success that is true.

use std::cell::Cell;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::FutureExt;
use sandbox_core::{Checkpoint, Client, ErrorKind, Exec, Ready, Result, Sandbox, Spec, State};
use testkit::{Engine, Image};
use tokio::task::spawn_blocking;
use tokio::time::{sleep, timeout};

use super::docker;
use crate::support::{Home, Rerun, noise, parents_home, sh, succeeds};

/// Enough that a copy of it is still under way when the signal comes.
const BIG: usize = 96 << 20;

const WORKLOAD: &str = "trap 'sleep 1; echo last; exit 3' TERM; echo first; sleep 3600 & wait";

mod lab {
    mod slow {
        #[tokio::test]
        #[ignore = "needs Docker"]
        async fn operations_end_truly_when_the_engine_is_stopped() {
            super::super::journey("TERM").await;
        }

        #[tokio::test]
        #[ignore = "needs Docker"]
        async fn operations_end_truly_when_the_engine_is_killed() {
            super::super::journey("KILL").await;
        }
    }
}

struct Scene {
    keep: Client,
    engine: Arc<Mutex<Engine>>,
    volumes: PathBuf,
    signal: &'static str,
    /// Beside the home, for what is copied.
    files: PathBuf,
}

async fn journey(signal: &'static str) {
    // A client finds its engine in the environment, so the journey has a process of its own.
    let Some(keep) = parents_home("docker") else {
        let home = Home::on("docker");
        let mut child = home.rerun();
        child.arg("--nocapture").env("DOCKER_HOST", Engine::host(home.home().parent().unwrap()));
        return succeeds(child.spawn().unwrap());
    };
    let folder = keep.home().parent().unwrap().to_owned();
    let engine = Engine::start(&folder);
    let (volumes, files) = (engine.volumes(), folder.join("files"));
    let scene = Scene { keep, engine: Arc::new(engine.into()), volumes, signal, files };
    let image = Image::busybox("restart:1").volume("/data");
    scene.keep.load_image(image.write()).await.unwrap();
    let images = docker(&["images", "--all", "--quiet"]);
    let spec = Spec::new(image.tag()).no_network().command(["sh", "-c", WORKLOAD]);

    let sandbox = scene.keep.start(spec.clone().ready(Ready::log("first"))).await.unwrap();
    scene.during_waits(&sandbox, spec).await;
    scene.during_copies(&sandbox).await;
    let (saved, contents) = scene.during_a_checkpoint(&sandbox).await;
    sandbox.remove().await.unwrap();
    scene.during_a_restore(&saved, &contents).await;

    scene.keep.settle().await;
    let pruned = scene.keep.prune(Some(Duration::ZERO)).await.unwrap();
    assert!(pruned.problems.is_empty(), "{pruned:?}");
    assert_eq!(
        [docker(&["ps", "--all", "--quiet"]), docker(&["volume", "ls", "--quiet"])],
        [""; 2]
    );
    assert_eq!(docker(&["images", "--all", "--quiet"]), images);
    for folder in ["artifacts", "sandboxes", "tmp"] {
        let left: Vec<_> =
            scene.keep.home().join(folder).read_dir().into_iter().flatten().collect();
        assert!(left.is_empty(), "{left:?}");
    }
}

impl Scene {
    /// A start's wait for readiness, an exec, a session and a log follow, all at once.
    async fn during_waits(&self, sandbox: &Sandbox, spec: Spec) {
        let session = sandbox.session().await.unwrap();
        let mut log = sandbox.follow_logs().await.unwrap();
        assert_eq!(log.next().await.unwrap().unwrap().bytes(), "first\n");
        let waits = async {
            tokio::join!(
                self.keep.start(spec.name("never").ready(Ready::shell("touch /data/start; false"))),
                sandbox.exec(Exec::shell("touch /data/exec; sleep 3600")),
                session.run("touch /data/session; sleep 3600"),
                log.text(),
            )
        };
        let have_begun =
            || ["start", "exec", "session"].iter().all(|it| count(&self.volumes, it) > 0);
        let (start, exec, script, log) = self.interrupt(waits, have_begun).await;

        assert!(succeeded("the start", start).is_none());
        assert!(succeeded("the exec", exec).is_none_or(|output| output.code() == Some(137)));
        assert!(succeeded("the script", script).is_none_or(|run| run.exit_code == Some(137)));
        assert!(matches!(sandbox.inspect().await.unwrap().state, State::Exited(_)));
        if let Some(rest) = succeeded("the log follow", log) {
            let whole = sandbox.logs().await.unwrap().text().await.unwrap();
            assert_eq!(format!("first\n{rest}"), whole, "the follow ended before the workload");
        }
        sandbox.start().await.unwrap();
        assert_eq!(sandbox.session().await.unwrap().run("echo hi").await.unwrap().text(), "hi\n");
    }

    async fn during_copies(&self, sandbox: &Sandbox) {
        let (files, bytes) = (&self.files, noise(BIG));
        let (source, copy) = (files.join("source"), files.join("copy"));
        fs::create_dir(files).unwrap();
        fs::write(&source, &bytes).unwrap();

        let copy_in = sandbox.copy_in(&source, "/data/big");
        let sent = self.interrupt(copy_in, || count(&self.volumes, "big") > 0).await;
        sandbox.start().await.unwrap();
        if succeeded("the copy in", sent).is_none() {
            sandbox.copy_in(&source, "/data/big").await.unwrap();
        }

        let fetched =
            self.interrupt(sandbox.copy_out("/data/big", &copy), || count(files, "big") > 0).await;
        sandbox.start().await.unwrap();
        if succeeded("the copy out", fetched).is_none() {
            assert_eq!(files.read_dir().unwrap().count(), 1, "half a copy is left");
            sandbox.copy_out("/data/big", &copy).await.unwrap();
        }
        assert!(fs::read(copy).unwrap() == bytes, "a copy that succeeded is not whole");
    }

    /// Returns the checkpoint that has the name afterwards, and what it must hold.
    async fn during_a_checkpoint(&self, sandbox: &Sandbox) -> (Checkpoint, String) {
        sh(sandbox, "echo old | tee /root.txt >/data/volume.txt").await;
        let (old, old_contents) = (sandbox.checkpoint("saved").await, contents(sandbox).await);
        sh(sandbox, "echo new | tee /root.txt >/data/volume.txt").await;
        let new_contents = contents(sandbox).await;

        let artifacts = self.keep.home().join("artifacts");
        let has_begun = || count(&artifacts, "unsettled") > 0;
        let new = self.interrupt(sandbox.checkpoint("saved"), has_begun).await;
        sandbox.start().await.unwrap();
        assert_eq!(contents(sandbox).await, new_contents);

        let (saved, expected) = match succeeded("the checkpoint", new) {
            Some(new) => (new, new_contents),
            None => (old.unwrap(), old_contents),
        };
        assert_eq!(self.keep.checkpoint("saved").await.unwrap().artifact, saved.artifact);
        (saved, expected)
    }

    async fn during_a_restore(&self, saved: &Checkpoint, expected: &str) {
        let keep = &self.keep;
        let records = keep.home().join("sandboxes");
        let restored =
            self.interrupt(keep.restore(saved), || count(&records, "container") > 0).await;
        if let Some(copy) = succeeded("the restore", restored) {
            copy.start().await.unwrap();
            assert_eq!(contents(&copy).await, expected);
        }
        assert_eq!(contents(&keep.restore(saved).await.unwrap()).await, expected);
    }

    /// Restarts the engine once `work` has begun, and returns when both have ended.
    async fn interrupt<T>(&self, work: impl Future<Output = T>, has_begun: impl Fn() -> bool) -> T {
        let (engine, signal, has_ended) = (self.engine.clone(), self.signal, Cell::new(false));
        let restart = async {
            while !has_begun() && !has_ended.get() {
                sleep(Duration::from_millis(1)).await;
            }
            spawn_blocking(move || engine.lock().unwrap().restart(signal)).await.unwrap();
        };
        let work = timeout(Duration::from_secs(120), work).inspect(|_| has_ended.set(true));
        tokio::join!(work, restart).0.expect("the operation hangs")
    }
}

async fn contents(sandbox: &Sandbox) -> String {
    sh(sandbox, "cat /root.txt /data/volume.txt; md5sum /data/big").await
}

/// The result's value, or `None` for an error that tells what became of the engine or the sandbox.
#[track_caller]
fn succeeded<T>(what: &str, result: Result<T>) -> Option<T> {
    eprintln!("{what}: {:?}", result.as_ref().map(drop));
    let kinds = [ErrorKind::Unavailable, ErrorKind::NotRunning, ErrorKind::NotReady];
    result.inspect_err(|error| assert!(kinds.contains(&error.kind()), "{what}: {error:?}")).ok()
}

/// How many files of that name lie below `path`.
fn count(path: &Path, name: &str) -> usize {
    let children = path.read_dir().into_iter().flatten().flatten();
    usize::from(path.ends_with(name)) + children.map(|it| count(&it.path(), name)).sum::<usize>()
}
