//! Restores that the caller's job denies, as on Windows.

use std::time::Duration;

use backend_msb::Msb;
use sandbox_core::{Checkpoint, Client, ErrorKind, Result, Sandbox, Spec, Timeouts};
use serde_json::json;
use tempfile::TempDir;

use crate::fake::{DENIED, FULL_DISK, Fake, Fault, Job, Worker, failing, printing, refused, spec};

/// A client inside such a job, with a checkpoint and no sandbox.
struct Caller {
    fake: Fake,
    keep: Client,
    saved: Checkpoint,
    _home: TempDir,
}

impl Caller {
    async fn new(worker: Worker) -> Self {
        Self::with(worker, spec(), Timeouts::default()).await
    }

    /// For a launch that takes all the time that a boot has.
    async fn impatient(worker: Worker) -> Self {
        Self::with(worker, spec(), Timeouts::default().boot(Duration::from_millis(300))).await
    }

    async fn with(worker: Worker, spec: Spec, timeouts: Timeouts) -> Self {
        let (fake, home) = (Fake::default(), tempfile::tempdir().unwrap());
        fake.world().job = Some(Job { worker, launches: Vec::new(), is_inside: true });
        let msb = Msb::new(fake.clone(), timeouts);
        let keep = Client::builder().home(home.path()).custom_backend(msb).secret("KEY", "value");
        let keep = keep.build().unwrap();
        let source = keep.start(spec).await.unwrap();
        source.exec(["write", "seeded"]).await.unwrap();
        let saved = source.checkpoint("saved").await.unwrap();
        source.remove().await.unwrap();
        fake.world().calls.clear();
        Self { fake, keep, saved, _home: home }
    }

    async fn restore(&self) -> Result<Sandbox> {
        self.keep.restore(&self.saved).await
    }

    /// Lets the first restore be denied, and has `fault` strike the second.
    fn after_the_denial(&self, fault: Fault) {
        self.fake.inject("msb restore", Fault::Instead(failing(DENIED)));
        self.fake.inject("msb restore", fault);
    }

    /// How many restores and launches there were. No launch's folder may be left.
    fn tries(&self) -> (usize, usize) {
        let launches = self.fake.with_job(|job| job.launches.clone());
        assert!(!launches.iter().any(|folder| folder.exists()), "{launches:?}");
        (self.fake.calls("msb restore").len(), launches.len())
    }

    async fn assert_only(&self, copy: &Sandbox) {
        assert_eq!(copy.exec(["read"]).await.unwrap().stdout_text(), "seeded");
        assert_eq!(self.fake.world().machines.len(), 1);
    }

    async fn assert_nothing_is_left(&self) {
        self.keep.settle().await;
        assert!(self.keep.list().await.unwrap().items.is_empty());
        assert!(self.fake.world().machines.is_empty());
    }
}

#[tokio::test]
async fn a_restore_that_the_job_denies_succeeds_outside_it() {
    let caller = Caller::new(Worker::Reports).await;
    caller.assert_only(&caller.restore().await.unwrap()).await;
    assert_eq!(caller.tries(), (2, 1));
}

#[tokio::test]
async fn a_restore_that_is_not_denied_is_not_launched() {
    let caller = Caller::new(Worker::Reports).await;
    caller.fake.with_job(|job| job.is_inside = false);
    caller.assert_only(&caller.restore().await.unwrap()).await;
    assert_eq!(caller.tries(), (1, 0));
}

#[tokio::test]
async fn a_denied_restore_is_launched_under_a_fresh_name_with_its_policy() {
    let caller = Caller::with(Worker::Reports, spec().no_network(), Timeouts::default()).await;
    // This denial leaves a machine.
    caller.fake.with_job(|job| job.is_inside = false);
    caller.fake.inject("msb restore", Fault::After(failing(DENIED)));
    let copy = caller.restore().await.unwrap();
    assert_eq!(caller.tries(), (2, 1));
    caller.assert_only(&copy).await;
    let restores = caller.fake.calls("msb restore");
    assert_ne!(restores[0].split(' ').nth(2), restores[1].split(' ').nth(2));
    assert!(caller.fake.world().machines.values().all(|machine| machine.is_closed));
    copy.remove().await.unwrap();
    caller.assert_nothing_is_left().await;
}

#[tokio::test]
async fn a_secret_goes_with_the_second_boot_and_not_with_the_launch() {
    let caller =
        Caller::with(Worker::Reports, spec().secret("KEY@api.test"), Timeouts::default()).await;
    caller.assert_only(&caller.restore().await.unwrap()).await;
    assert_eq!(caller.tries(), (2, 1));
    assert_eq!(caller.fake.world().secrets, ["create KEY=value", "start KEY=value"]);
}

#[tokio::test]
async fn a_launch_that_fails_gives_msbs_own_error() {
    let caller = Caller::new(Worker::Reports).await;
    caller.after_the_denial(Fault::After(failing(FULL_DISK)));
    let error = caller.restore().await.unwrap_err();
    assert_eq!(error.msb_failure().unwrap().text(), FULL_DISK);
    assert_eq!(caller.tries(), (2, 1));
    caller.assert_nothing_is_left().await;
}

#[tokio::test]
async fn a_silent_launch_counts_if_the_sandbox_is_running() {
    for worker in [Worker::Dies, Worker::Hangs] {
        let caller = Caller::impatient(worker).await;
        let copy = caller.restore().await.unwrap();
        assert_eq!((caller.tries(), caller.fake.calls("msb status").len()), ((2, 1), 1));
        caller.assert_only(&copy).await;
    }
}

#[tokio::test]
async fn a_silent_launch_is_waited_for_while_the_sandbox_is_missing_or_starting() {
    let caller = Caller::new(Worker::Dies).await;
    caller.fake.inject("msb status", Fault::Instead(failing("sandbox not found: any")));
    caller.fake.inject("msb status", status("Starting"));
    let copy = caller.restore().await.unwrap();
    assert_eq!((caller.tries(), caller.fake.calls("msb status").len()), ((2, 1), 3));
    caller.assert_only(&copy).await;
}

#[tokio::test]
async fn a_silent_launch_fails_if_the_sandbox_is_not_running() {
    for (worker, state, kind) in [
        (Worker::Dies, None, ErrorKind::Backend),
        (Worker::Dies, Some("Stopped"), ErrorKind::Backend),
        (Worker::Hangs, None, ErrorKind::Timeout),
        (Worker::Hangs, Some("Starting"), ErrorKind::Timeout),
    ] {
        let caller = Caller::impatient(worker).await;
        match state {
            Some(state) => caller.fake.inject("msb status", status(state)),
            None => caller.after_the_denial(Fault::Instead(failing(FULL_DISK))),
        }
        let message = refused(caller.restore().await, kind);
        assert!(message.contains("never reported back"), "{message}");
        assert_eq!(caller.tries(), (2, 1));
        caller.assert_nothing_is_left().await;
    }
}

#[tokio::test]
async fn a_silent_launch_is_removed_if_msb_cannot_give_its_state() {
    let caller = Caller::new(Worker::Dies).await;
    caller.fake.inject("msb status", Fault::Instead(failing(FULL_DISK)));
    assert_eq!(caller.restore().await.unwrap_err().msb_failure().unwrap().text(), FULL_DISK);
    assert_eq!(caller.tries(), (2, 1));
    caller.assert_nothing_is_left().await;
}

#[tokio::test]
async fn a_broken_launcher_falls_back_to_a_direct_try() {
    for worker in [Worker::Refused, Worker::LacksMsb] {
        let caller = Caller::new(worker).await;
        caller.fake.with_job(|job| job.is_inside = false);
        caller.fake.inject("msb restore", Fault::Instead(failing(DENIED)));
        let copy = caller.restore().await.unwrap();
        assert_eq!(caller.tries(), (2, 1));
        caller.assert_only(&copy).await;
    }
}

#[tokio::test]
async fn a_restore_is_launched_once_however_often_it_is_denied() {
    let caller = Caller::new(Worker::Reports).await;
    caller.after_the_denial(Fault::After(failing(DENIED)));
    caller.fake.inject("msb restore", Fault::Instead(failing(DENIED)));
    caller.fake.inject("msb restore", Fault::Instead(failing(FULL_DISK)));
    assert_eq!(caller.restore().await.unwrap_err().msb_failure().unwrap().text(), FULL_DISK);
    assert_eq!(caller.tries(), (4, 1));
    caller.assert_nothing_is_left().await;
}

#[tokio::test]
async fn a_denied_create_is_not_launched() {
    let caller = Caller::new(Worker::Reports).await;
    caller.fake.inject("msb create", Fault::Instead(failing(DENIED)));
    let _sandbox = caller.keep.start(spec()).await.unwrap();
    assert_eq!((caller.fake.calls("msb create").len(), caller.tries()), (2, (0, 0)));
}

fn status(state: &str) -> Fault {
    Fault::Instead(printing(json!({ "name": "any", "status": state }).to_string()))
}
