//! Secrets and domain rules, which msb gets back only with a second boot.

use std::path::Path;

use backend_msb::Msb;
use sandbox_core::archive::ImportOptions;
use sandbox_core::{Capture, Client, ErrorKind, RestoreOptions, Spec, State, Timeouts};

use crate::fake::{FULL_DISK, Fake, Fault, failing, refused, spec};

fn client(fake: &Fake, home: &Path, value: &str) -> Client {
    let msb = Msb::new(fake.clone(), Timeouts::default());
    Client::builder().home(home).custom_backend(msb).secret("HANDED", value).build().unwrap()
}

fn agent() -> Spec {
    spec().allow("api.test:443").secret("HANDED@api.test")
}

#[tokio::test]
async fn each_boot_has_its_own_clients_value_before_any_command_runs() {
    let (fake, home) = (Fake::default(), tempfile::tempdir().unwrap());
    let source = client(&fake, home.path(), "first-value").start(agent()).await.unwrap();
    let saved = source.checkpoint("saved").await.unwrap();
    source.remove().await.unwrap();

    let before = fake.calls("").len();
    let copy = client(&fake, home.path(), "second-value").restore(&saved).await.unwrap();
    let calls = fake.calls("").split_off(before);
    let verbs = calls.iter().filter_map(|call| call.split(' ').nth(1));
    let verbs: Vec<_> = verbs.skip_while(|verb| *verb != "restore").take(5).collect();
    assert_eq!(verbs, ["restore", "stop", "modify", "start", "exec"]);

    copy.stop().await.unwrap();
    copy.start().await.unwrap();
    let again = "start HANDED=second-value";
    assert_eq!(fake.world().secrets, ["create HANDED=first-value", again, again]);
    assert_eq!(fake.calls("-value"), [""; 0]);
}

#[tokio::test]
async fn a_restore_that_cannot_be_amended_runs_nothing_and_leaves_nothing() {
    let (fake, home) = (Fake::default(), tempfile::tempdir().unwrap());
    let keep = client(&fake, home.path(), "value");
    let source = keep.start(agent()).await.unwrap();
    let saved = source.checkpoint("saved").await.unwrap();
    source.remove().await.unwrap();

    let commands = fake.calls("msb exec").len();
    fake.inject("msb modify", Fault::Instead(failing(FULL_DISK)));
    assert!(keep.restore(&saved).await.is_err());
    assert_eq!(fake.calls("msb exec").len(), commands);
    assert!(fake.world().machines.is_empty() && keep.list().await.unwrap().items.is_empty());
}

#[tokio::test]
async fn what_would_have_to_resume_is_refused_before_any_capture() {
    let (fake, home) = (Fake::default(), tempfile::tempdir().unwrap());
    let keep = client(&fake, home.path(), "value");
    for spec in [spec().secret("HANDED@api.test"), spec().allow("api.test:443")] {
        let sandbox = keep.start(spec).await.unwrap();
        let said = refused(sandbox.checkpoint_with(Capture::full()).await, ErrorKind::Unsupported);
        assert!(said.contains("use a disk checkpoint"), "{said}");
        refused(sandbox.fork(["child"]).await, ErrorKind::Unsupported);
        refused(sandbox.hibernate().await, ErrorKind::Unsupported);
        refused(sandbox.checkpoint_and_remove().await, ErrorKind::Unsupported);
        assert_eq!(sandbox.inspect().await.unwrap().state, State::Running);
    }
    assert!(fake.calls("msb snapshot").is_empty() && fake.calls("msb pause").is_empty());
}

#[tokio::test]
async fn a_full_checkpoint_cannot_be_given_a_domain_rule() {
    let (fake, home) = (Fake::default(), tempfile::tempdir().unwrap());
    let (keep, file) = (client(&fake, home.path(), "value"), home.path().join("full.tar"));
    let sandbox = keep.start(spec()).await.unwrap();
    let full = sandbox.checkpoint_with(Capture::full()).await.unwrap();
    keep.export(&full, &file).await.unwrap();

    let (mut restore, mut import) = (RestoreOptions::default(), ImportOptions::default());
    restore.policy = Some(agent().build().unwrap().policy);
    import.policy = restore.policy.clone();
    refused(keep.restore_with(&full, &restore).await, ErrorKind::Unsupported);
    refused(keep.restore_file(&file, &import.grants, &restore).await, ErrorKind::Unsupported);
    refused(keep.import(&file, &import).await, ErrorKind::Unsupported);
    assert!(fake.calls("msb restore").is_empty() && fake.calls("snapshot load").is_empty());
}

#[tokio::test]
async fn nothing_is_stopped_for_a_boot_that_lacks_its_secret() {
    let (fake, home) = (Fake::default(), tempfile::tempdir().unwrap());
    let sandbox = client(&fake, home.path(), "value").start(agent()).await.unwrap();
    let saved = sandbox.checkpoint("saved").await.unwrap();

    let stranger = fake.client_in(home.path(), Timeouts::default());
    let found = stranger.get(sandbox.name()).await.unwrap();
    refused(found.restart().await, ErrorKind::HostResourceMissing);
    refused(found.rollback(&saved).await, ErrorKind::HostResourceMissing);
    assert_eq!(found.inspect().await.unwrap().state, State::Running);
    assert_eq!(fake.calls("msb stop"), [""; 0]);
}
