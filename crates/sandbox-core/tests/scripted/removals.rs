//! Removals that hang, that have lost a note, or that nobody was left to do.

use std::fs;
use std::path::PathBuf;

use checkpoint_registry::store::Store;
use futures_util::FutureExt;
use sandbox_core::{Client, ErrorKind, Sandbox, Timeouts};

use crate::caller::run;
use crate::fake::{DENIED, FULL_DISK, Fake, Fault, failing, refused, spec};

fn folder(keep: &Client, sandbox: &Sandbox) -> PathBuf {
    let store = Store::new(keep.home());
    store.sandbox_folder(store.sandbox(sandbox.name()).unwrap().unwrap().id)
}

#[test]
fn a_removal_that_hangs_holds_up_only_its_own_name() {
    let fake = Fake::default();
    let (keep, _home) = fake.client(Timeouts::default());
    run(async {
        let stuck = keep.start(spec().name("stuck")).await.unwrap();
        let _other = keep.start(spec().name("other")).await.unwrap();
        // As another process would in the middle of a step, which the removal waits for.
        let store = Store::new(keep.home());
        let id = store.sandbox(stuck.name()).unwrap().unwrap().id;
        let step = store.try_lock_sandbox(id).unwrap().unwrap();
        drop(stuck);

        keep.get("other").await.unwrap();
        let [listed] = &keep.list().await.unwrap().items[..] else { panic!() };
        assert_eq!(listed.name.as_str(), "other");
        assert!(keep.prune(None).await.unwrap().sandboxes.is_empty());
        refused(keep.start(spec().name("other")).await, ErrorKind::NameTaken);
        assert!(keep.settle().now_or_never().is_none());

        let (got, ()) = tokio::join!(biased; keep.get("stuck"), async { drop(step) });
        refused(got, ErrorKind::NotFound);
    });
    assert!(fake.world().machines.is_empty());
}

#[tokio::test]
async fn a_renamed_machine_is_removed_though_its_note_is_empty_or_unreadable() {
    for is_readable in [true, false] {
        let fake = Fake::default();
        let (keep, _home) = fake.client(Timeouts::default());
        let (elsewhere, _other_home) = fake.client(Timeouts::default());
        let namesake = elsewhere.start(spec().name("db")).await.unwrap();
        fake.inject("msb create", Fault::Instead(failing(DENIED)));
        let sandbox = keep.start(spec().name("db")).await.unwrap();
        let note = folder(&keep, &sandbox).join("machine");
        fs::remove_file(&note).unwrap();
        // Even root cannot read a folder as a file.
        if is_readable { fs::write(&note, "") } else { fs::create_dir(&note) }.unwrap();

        let error = sandbox.inspect().await.unwrap_err();
        assert!(error.to_string().contains(&note.display().to_string()), "{error}");
        sandbox.remove().await.unwrap();
        assert_eq!(fake.world().machines.len(), 1);
        namesake.remove().await.unwrap();
        assert!(fake.world().machines.is_empty());
    }
}

#[tokio::test]
async fn a_machine_that_only_a_lost_note_named_is_reported_and_its_record_kept() {
    let fake = Fake::default();
    let (keep, _home) = fake.client(Timeouts::default());
    let mut sandbox = keep.start(spec().name("db")).await.unwrap();
    sandbox.detach().await.unwrap();
    // As an older release named it.
    let (old_name, (_, machine)) =
        ("db-0123456789abcdef", fake.world().machines.pop_first().unwrap());
    fake.world().machines.insert(old_name.into(), machine);
    fs::write(folder(&keep, &sandbox).join("machine"), "").unwrap();

    let message = refused(sandbox.remove().await, ErrorKind::Store);
    assert!(message.contains(&format!("msb rm --force {old_name}")), "{message}");
    fake.world().machines.remove(old_name).unwrap();
    keep.get("db").await.unwrap().remove().await.unwrap();
}

#[tokio::test]
async fn the_next_clients_first_start_removes_what_has_no_owner_and_nothing_else() {
    let fake = Fake::default();
    let (keep, home) = fake.client(Timeouts::default());
    let _owned = keep.start(spec().name("owned")).await.unwrap();
    keep.start(spec().name("detached")).await.unwrap().detach().await.unwrap();
    let left = keep.start(spec().name("left")).await.unwrap();
    // This leaves it as a killed owner does whose watcher died too.
    fake.inject("msb rm", Fault::Instead(failing(FULL_DISK)));
    left.remove().await.unwrap_err();
    assert_eq!(fake.world().machines.len(), 3);

    let next = fake.client_in(home.path(), Timeouts::default());
    let _new = next.start(spec().name("new")).await.unwrap();
    let listed = next.list().await.unwrap().items;
    assert!(listed.iter().map(|it| it.name.as_str()).eq(["detached", "new", "owned"]));
    assert_eq!(fake.world().machines.len(), 3);
}
