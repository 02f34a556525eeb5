//! Checkpoints, forks and wakes that go wrong.

use sandbox_core::{Capture, Client, ErrorKind, OnBoot, Outcome, Sandbox, State, Timeouts};
use tempfile::TempDir;

use crate::caller::{give_up, run};
use crate::fake::{FULL_DISK, Fake, Fault, failing, recorded, refused, spec};

async fn agent() -> (TempDir, Fake, Client, Sandbox) {
    let fake = Fake::default();
    let (keep, home) = fake.client(Timeouts::default());
    let sandbox = keep
        .start(spec().name("agent").no_network().on_boot(OnBoot::shell("the-on-boot-command")))
        .await
        .unwrap();
    sandbox.exec(["write", "old"]).await.unwrap();
    (home, fake, keep, sandbox)
}

async fn disk(sandbox: &Sandbox) -> String {
    sandbox.exec(["read"]).await.unwrap().stdout_text().into_owned()
}

fn artifacts(keep: &Client) -> usize {
    keep.home().join("artifacts").read_dir().unwrap().count()
}

#[tokio::test]
async fn the_very_first_boot_of_a_restore_is_closed() {
    let (home, fake, _keep, sandbox) = agent().await;
    sandbox.checkpoint("saved").await.unwrap();

    let stranger = fake.client_in(home.path(), Timeouts::default());
    let _copy =
        stranger.restore(&stranger.newest_checkpoint("agent").await.unwrap()).await.unwrap();
    let boots = fake.calls("msb restore");
    assert!(
        boots.len() == 1
            && boots[0].contains(" --net-default=deny ")
            && !boots[0].contains("allow"),
        "{boots:?}"
    );
}

#[tokio::test]
async fn a_policy_that_a_restore_would_drop_is_refused_at_the_checkpoint() {
    let (_home, fake, keep, _sandbox) = agent().await;
    let named = keep.start(spec().allow("example.com:8443")).await.unwrap();
    refused(named.checkpoint("saved").await, ErrorKind::Unsupported);
    refused(named.hibernate().await, ErrorKind::Unsupported);
    assert!(fake.calls("msb snapshot").is_empty() && fake.calls("msb pause").is_empty());
}

#[tokio::test]
async fn a_failed_save_keeps_the_old_checkpoint_and_the_sandbox() {
    let (_home, fake, keep, sandbox) = agent().await;
    sandbox.checkpoint("saved").await.unwrap();
    sandbox.exec(["write", "new"]).await.unwrap();

    (0..4).for_each(|_| fake.inject("snapshot create", Fault::After(failing(FULL_DISK))));
    assert!(sandbox.checkpoint("saved").await.is_err());
    assert!(sandbox.checkpoint_and_remove().await.is_err());
    assert!(sandbox.recreate().await.is_err());
    assert!(sandbox.hibernate().await.is_err());

    assert_eq!(
        (sandbox.inspect().await.unwrap().state, &*disk(&sandbox).await, artifacts(&keep)),
        (State::Running, "new", 1)
    );
    assert_eq!(
        disk(&keep.restore(&keep.checkpoint("saved").await.unwrap()).await.unwrap()).await,
        "old"
    );
}

#[tokio::test]
async fn a_failed_recreate_leaves_it_hibernating_with_its_state() {
    let (_home, fake, _keep, sandbox) = agent().await;
    fake.inject("msb restore", Fault::After(recorded("restore-no-kvm")));
    let error = sandbox.recreate().await.unwrap_err();

    assert!(error.to_string().contains("agent hibernates with its state"), "{error}");
    assert_eq!(error.msb_failure().map(|failure| failure.kind()), Some("boot-crash"));
    let woken = sandbox.wake().await.unwrap();
    assert_eq!((woken.outcome, &*disk(&sandbox).await), (Outcome::Resumed, "old"));
}

#[test]
fn a_recreate_that_is_given_up_at_any_point_leaves_the_sandbox_running() {
    let (_home, _fake, keep, sandbox) = run(agent());
    for waits in 0.. {
        let result = run(give_up(Some(waits), sandbox.recreate()));
        assert_eq!(run(async { disk(&keep.get("agent").await.unwrap()).await }), "old");
        if let Some(result) = result {
            return result.unwrap();
        }
    }
}

#[tokio::test]
async fn a_checkpoint_that_was_replaced_is_never_taken_for_its_replacement() {
    let (home, _fake, keep, sandbox) = agent().await;
    let old = sandbox.checkpoint("saved").await.unwrap();
    sandbox.exec(["write", "new"]).await.unwrap();
    sandbox.checkpoint("saved").await.unwrap();

    let gone = ErrorKind::ArtifactMissing;
    assert!(refused(sandbox.rollback(&old).await, gone).contains("removed or replaced"));
    refused(keep.export(&old, home.path().join("old.tar")).await, gone);
    #[cfg(feature = "oci")]
    refused(keep.push(&old, "127.0.0.1:1/old:1").await, gone);
}

#[tokio::test]
async fn a_failed_child_leaves_nothing_and_its_siblings_run() {
    let (_home, fake, keep, source) = agent().await;
    fake.inject("restore --name=two-", Fault::After(recorded("restore-no-kvm")));
    let children = source.fork(["one", "two", "three"]).await.unwrap();

    assert_eq!(children.iter().map(Result::is_ok).collect::<Vec<_>>(), [true, false, true]);
    assert_eq!((fake.calls("snapshot create").len(), &*disk(&source).await), (1, "old"));
    let machines = fake.world().machines.clone();
    assert!(
        machines.len() == 3 && machines.values().all(|machine| machine.is_closed),
        "{machines:?}"
    );
    refused(keep.get("two").await, ErrorKind::NotFound);

    drop(children);
    keep.settle().await;
    assert_eq!(artifacts(&keep), 0);
}

#[tokio::test]
async fn the_outcome_is_what_the_guest_shows() {
    let (_home, fake, keep, source) = agent().await;
    let saved = source.checkpoint_with(Capture::full()).await.unwrap();
    source.remove().await.unwrap();

    for (forgets, expected, on_boot_runs) in [
        ((false, false), Ok(Outcome::Resumed), 0),
        ((true, true), Ok(Outcome::ColdBooted), 1),
        ((true, false), Err(ErrorKind::EvidenceMismatch), 0),
        ((false, true), Err(ErrorKind::EvidenceMismatch), 0),
    ] {
        fake.world().forgets = forgets;
        fake.world().calls.clear();
        let restored = keep.restore(&saved).await;
        assert_eq!(
            restored.as_ref().map(|copy| copy.outcome().unwrap()).map_err(|error| error.kind()),
            expected
        );
        assert_eq!(fake.calls("the-on-boot-command").len(), on_boot_runs);
        let workloads: Vec<_> =
            fake.world().machines.values().map(|machine| machine.workloads).collect();
        assert_eq!(workloads, if expected.is_ok() { vec![1] } else { vec![] });
        drop(restored);
        keep.settle().await;
    }
    assert_eq!(artifacts(&keep), 1);
}

#[tokio::test]
async fn a_failed_wake_keeps_it_hibernating() {
    let (_home, fake, keep, sandbox) = agent().await;
    sandbox.hibernate().await.unwrap();
    assert!(fake.world().machines.is_empty());
    assert_eq!(keep.prune(None).await.unwrap().artifacts, 0);

    fake.inject("msb restore", Fault::After(recorded("restore-no-kvm")));
    assert!(sandbox.wake().await.is_err());
    assert_eq!(
        (sandbox.inspect().await.unwrap().state, fake.world().machines.len()),
        (State::Hibernated, 0)
    );

    assert!(sandbox.wake().await.unwrap().processes_preserved());
    assert!(
        fake.world().machines.values().all(|machine| machine.is_closed && machine.disk == "old")
    );
    sandbox.remove().await.unwrap();
    assert_eq!(artifacts(&keep), 0);
}

#[tokio::test]
async fn msbs_head_refusal_is_passed_on_and_keeps_the_entry() {
    let (_home, fake, keep, sandbox) = agent().await;
    sandbox.checkpoint("saved").await.unwrap();
    fake.inject("snapshot rm", Fault::Instead(recorded("snapshot-rm-head")));
    let message = refused(keep.remove_checkpoint("saved").await, ErrorKind::Backend);
    assert!(message.contains("msb snapshot head"), "{message}");

    assert!(keep.remove_checkpoint("saved").await.unwrap());
    assert!(!keep.remove_checkpoint("saved").await.unwrap());
    assert_eq!(artifacts(&keep), 0);
}
