//! Steps that are dropped, or asked for in the wrong phase.

use backend_msb::{Attach, Runner};
use sandbox_core::{ErrorKind, RestoreOptions, State, Timeouts};
use tokio::sync::oneshot;

use crate::caller::{give_up, run};
use crate::fake::{Fake, refused, spec};

/// Drops `work` as msb is asked for `verb`, and returns without waiting for what goes on.
async fn drop_at<T>(fake: &Fake, verb: &'static str, work: impl Future<Output = T>) {
    let (asked, seen) = oneshot::channel();
    let (dropped, gone) = std::sync::mpsc::channel::<()>();
    let mut once = Some((asked, gone));
    fake.world().chaos = Some(Box::new(move |call| {
        let (asked, gone) = once.take_if(|_| call.starts_with(verb))?;
        asked.send(()).unwrap();
        let _ = gone.recv();
        None
    }));
    tokio::select! {
        _ = work => panic!("msb was never asked for {verb}"),
        _ = seen => drop(dropped),
    }
}

#[test]
fn a_removal_does_not_overtake_a_wake_that_was_dropped() {
    let fake = Fake::default();
    let (keep, _home) = fake.client(Timeouts::default());
    run(async {
        let sandbox = keep.start(spec()).await.unwrap();
        sandbox.hibernate().await.unwrap();
        // A wake first clears any machine that is left, and only then boots one.
        drop_at(&fake, "msb rm", sandbox.wake()).await;
        sandbox.remove().await.unwrap();
        assert!(
            fake.calls("")
                .iter()
                .rfind(|call| call.starts_with("msb r"))
                .unwrap()
                .starts_with("msb rm")
        );
        assert_eq!(fake.calls("msb restore").len(), 1, "the removal did not wait for the wake");
    });
    assert!(fake.world().machines.is_empty());
}

#[test]
fn a_fork_that_is_dropped_leaves_no_snapshot() {
    let fake = Fake::default();
    let (keep, home) = fake.client(Timeouts::default());
    let sandbox = run(keep.start(spec())).unwrap();
    run(drop_at(&fake, "msb snapshot create", sandbox.fork(["child"])));
    assert_eq!(home.path().join("artifacts").read_dir().unwrap().count(), 0);
}

#[test]
fn a_start_or_restore_under_a_taken_name_can_be_dropped_at_any_wait() {
    let fake = Fake::default();
    let (keep, _home) = fake.client(Timeouts::default());
    let holder = run(keep.start(spec().name("taken"))).unwrap();
    let saved = run(holder.checkpoint("saved")).unwrap();
    let options = RestoreOptions::named("taken").unwrap();
    for waits in (0..12).cycle().take(60) {
        let started = run(give_up(Some(waits), keep.start(spec().name("taken"))));
        let restored = run(give_up(Some(waits), keep.restore_with(&saved, &options)));
        for result in [started, restored].into_iter().flatten() {
            refused(result, ErrorKind::NameTaken);
        }
    }
    assert_eq!(run(keep.list()).unwrap().items.len(), 1);
    assert_eq!(fake.world().machines.len(), 1);
}

#[tokio::test]
async fn a_paused_machine_can_be_resumed_or_restarted() {
    let fake = Fake::default();
    let (keep, _home) = fake.client(Timeouts::default());
    let sandbox = keep.start(spec()).await.unwrap();
    let state = async || sandbox.inspect().await.unwrap().state;
    sandbox.pause().await.unwrap();
    assert_eq!(state().await, State::Paused);
    sandbox.resume().await.unwrap();
    assert_eq!(state().await, State::Running);
    sandbox.pause().await.unwrap();
    sandbox.restart().await.unwrap();
    assert_eq!((state().await, fake.calls("msb start").len()), (State::Running, 1));
    sandbox.hibernate().await.unwrap();
    refused(sandbox.pause().await, ErrorKind::NotRunning);
}

#[tokio::test]
async fn a_sandbox_that_someone_paused_is_not_said_to_be_started() {
    let fake = Fake::default();
    let (keep, _home) = fake.client(Timeouts::default());
    let sandbox = keep.start(spec().env("PASSWORD", "hunter2")).await.unwrap();
    let machine = fake.world().machines.keys().next().unwrap().parse().unwrap();
    drop(fake.spawn(&msb_cmd::sandbox::pause(&machine), Attach::Nothing));
    refused(sandbox.start().await, ErrorKind::Paused);
    assert!(!format!("{sandbox:?}").contains("hunter2"));
}
