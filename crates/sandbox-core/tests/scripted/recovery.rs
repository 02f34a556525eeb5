//! Boots that fail, and what may and may not be retried.

use std::io::{Read, Seek};
use std::sync::Arc;
use std::time::Duration;

use sandbox_core::{ErrorKind, OnBoot, PullPolicy, Ready, State, Timeouts};
use tracing::instrument::WithSubscriber;

use crate::fake::{
    BUSY, Boot, CACHE, Fake, Fault, Health, PORT_TAKEN, failing, printing, recorded, refused, spec,
};

#[tokio::test]
async fn different_transients_compose_and_each_retry_is_traced() {
    let fake = Fake::default();
    let (keep, _home) = fake.client(Timeouts::default());
    fake.inject("msb create", Fault::Instead(failing(BUSY)));
    fake.inject("msb create", Fault::After(recorded("run-detached-slow-boot")));
    fake.inject("msb create", Fault::Instead(failing(CACHE)));
    fake.inject("msb create", Fault::Instead(failing("io error: Access is denied. (os error 5)")));
    fake.inject("msb logs", Fault::Instead(printing(PORT_TAKEN)));

    let log = Arc::new(tempfile::tempfile().unwrap());
    let sandbox = keep
        .start(spec().port(80))
        .with_subscriber(tracing_subscriber::fmt().with_writer(log.clone()).finish())
        .await
        .unwrap();

    let mut traced = String::new();
    (&*log).rewind().and_then(|()| (&*log).read_to_string(&mut traced)).unwrap();
    let kinds: Vec<_> =
        traced.lines().filter_map(|line| line.split("kind=\"").nth(1)?.split('"').next()).collect();
    assert_eq!(
        kinds,
        ["state-db", "agent-relay-exit", "image-cache", "access-denied", "port-in-use"]
    );
    assert_eq!(fake.calls("msb pull").len(), 1);
    let boots = fake.calls("msb create");
    assert_ne!(boots[0].split(' ').nth(2), boots[5].split(' ').nth(2), "it kept its name");
    assert!(boots[5].contains(&format!("--port={}:80/tcp", sandbox.address(80).unwrap())));

    assert_eq!(fake.world().machines.len(), 1);
    sandbox.remove().await.unwrap();
    assert!(fake.world().machines.is_empty());
}

#[tokio::test]
async fn a_permanent_failure_is_tried_once_and_leaves_nothing() {
    for (spec, reply, kind, words) in [
        (spec(), recorded("create-no-kvm"), ErrorKind::Backend, "SIGABRT"),
        (
            spec(),
            recorded("create-socket-path-too-long"),
            ErrorKind::Unavailable,
            "MSB_HOME (scripted)",
        ),
        (spec().pull(PullPolicy::Never), failing(CACHE), ErrorKind::Backend, "cache error"),
        (spec(), failing("something new"), ErrorKind::Backend, "something new"),
    ] {
        let fake = Fake::default();
        let (keep, _home) = fake.client(Timeouts::default());
        fake.inject("msb create", Fault::After(reply));
        let message = refused(keep.start(spec).await, kind);
        assert!(message.contains(words), "{message}");
        assert_eq!((fake.calls("msb create").len(), fake.calls("msb pull").len()), (1, 0));
        assert!(keep.list().await.unwrap().items.is_empty() && fake.world().machines.is_empty());
    }
}

#[tokio::test]
async fn a_host_that_cannot_run_it_is_told_so_before_any_boot() {
    for (call, reply, words) in [
        ("msb doctor", recorded("doctor-no-kvm"), "no KVM"),
        ("--version", printing("msb 0.7.7\n"), "upgrade it to 0.7.8"),
    ] {
        let fake = Fake::default();
        fake.inject(call, Fault::Instead(reply));
        let message =
            refused(fake.client(Timeouts::default()).0.start(spec()).await, ErrorKind::Unavailable);
        assert!(message.contains(words) && fake.calls("msb create").is_empty(), "{message}");
    }
}

#[tokio::test]
async fn msbs_words_cause_a_retry_and_a_guests_do_not() {
    let fake = Fake::default();
    let (keep, _home) = fake.client(Timeouts::default());
    let sandbox = keep.start(spec()).await.unwrap();

    fake.inject("some-command", Fault::Instead(failing(BUSY)));
    assert_eq!(sandbox.exec(["some-command"]).await.unwrap().code(), Some(0));
    assert_eq!(fake.calls("some-command").len(), 2);

    for words in [BUSY, "sandbox not found: x"] {
        let before = fake.calls("").len();
        let output = sandbox.exec(["fail", words]).await.unwrap();
        assert_eq!(
            (output.code(), output.stderr_text().trim()),
            (Some(1), &*format!("error: {words}"))
        );
        assert_eq!(fake.calls("").len(), before + 1);
    }
}

#[tokio::test]
async fn a_boot_that_hangs_or_is_dropped_leaves_nothing() {
    let fake = Fake::default();
    let mut timeouts = Timeouts::default();
    timeouts.boot = Duration::from_millis(300);
    let (keep, _home) = fake.client(timeouts);
    fake.inject("msb create", Fault::Hang);
    refused(keep.start(spec()).await, ErrorKind::Timeout);
    assert!(fake.world().machines.is_empty());

    fake.inject("# detach.sh", Fault::Hang);
    let launched = async {
        while fake.calls("# detach.sh").is_empty() {
            tokio::task::yield_now().await;
        }
    };
    tokio::select! {
        ended = keep.start(spec()) => panic!("{ended:?}"),
        () = launched => {}
    }
    keep.settle().await;
    assert!(fake.world().machines.is_empty());
}

#[tokio::test]
async fn a_stop_that_had_to_kill_the_machine_is_not_called_clean() {
    let fake = Fake::default();
    let (keep, _home) = fake.client(Timeouts::default());
    let sandbox = keep.start(spec()).await.unwrap();
    assert!(!sandbox.stop().await.unwrap().forced);

    sandbox.start().await.unwrap();
    fake.inject(
        "msb stop",
        Fault::Instead(failing("graceful stop of sandbox \"a\" (3) timed out")),
    );
    let stopped = sandbox.stop().await.unwrap();
    assert_eq!((stopped.code, stopped.forced), (Some(0), true));
    assert_eq!(sandbox.inspect().await.unwrap().state, State::Exited(Some(0)));
}

#[tokio::test]
async fn a_second_start_does_not_pass_for_a_first_that_failed() {
    let fake = Fake::default();
    let (keep, _home) = fake.client(Timeouts::default());
    let sandbox = keep.start(spec().on_boot(OnBoot::shell("on-boot"))).await.unwrap();
    sandbox.stop().await.unwrap();

    fake.world().health = Health::BadOnBoot;
    refused(sandbox.start().await, ErrorKind::OnBootFailed);
    refused(sandbox.start().await, ErrorKind::OnBootFailed);
    fake.world().health = Health::Well;
    sandbox.start().await.unwrap();
    let boots = fake.calls("msb start").len();
    sandbox.start().await.unwrap();
    assert_eq!((boots, fake.calls("msb start").len()), (3, 3));
}

#[tokio::test]
async fn a_start_after_a_wake_that_was_given_up_waits_and_keeps_the_processes() {
    let fake = Fake::default();
    let (keep, _home) = fake.client(Timeouts::default());
    let sandbox = keep.start(spec().ready(Ready::exec(["probe"]))).await.unwrap();
    sandbox.hibernate().await.unwrap();

    fake.world().health = Health::Unready;
    fake.world().calls.clear();
    let probed = async {
        while fake.calls(" probe").is_empty() {
            tokio::task::yield_now().await;
        }
    };
    tokio::select! {
        ended = sandbox.wake() => panic!("{ended:?}"),
        () = probed => {}
    }
    fake.world().health = Health::Well;
    sandbox.start().await.unwrap();
    let machine = fake.world().machines.values().next().cloned().unwrap();
    assert!(machine.boot == Boot::Resumed && machine.activity.passed_probe, "{machine:?}");
}

#[tokio::test]
async fn a_warm_client_makes_few_calls() {
    let fake = Fake::default();
    let (keep, _home) = fake.client(Timeouts::default());
    let _warm = keep.start(spec()).await.unwrap();
    let calls = || std::mem::take(&mut fake.world().calls).len();
    calls();

    let sandbox = keep.start(spec()).await.unwrap();
    assert_eq!(calls(), 4);
    sandbox.exec(["read"]).await.unwrap();
    assert_eq!(calls(), 1);
    let saved = sandbox.checkpoint("saved").await.unwrap();
    assert_eq!(calls(), 1);
    let _copy = keep.restore(&saved).await.unwrap();
    assert_eq!(calls(), 3);
}
