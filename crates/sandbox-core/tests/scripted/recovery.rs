//! Boots that fail, and what may and may not be retried.

use std::io::{Read, Seek};
use std::sync::Arc;
use std::time::Duration;

use sandbox_core::{ErrorKind, PullPolicy, Timeouts};
use tracing::instrument::WithSubscriber;

use crate::fake::{Fake, Fault, failing, printing, recorded, refused, spec};

const BUSY: &str =
    "database error: Execution Error: error returned from database: (code: 5) database is locked";
const CACHE: &str = "image error: cache error at /h/cache/layers/sha256_0a.tar.gz: No such file or directory (os error 2)";
const PORT_TAKEN: &str = "ERROR microsandbox_network::publisher: published TCP port listener failed bind=127.0.0.1:1 error=Address already in use (os error 98)\n";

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
