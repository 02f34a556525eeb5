//! A whole home folder in format 1, which every release must open.
//!
//! Never edit `format-1/home`: homes like it exist. A new format gets a folder of its own.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use checkpoint_registry::archive::{self, Fingerprint};
use checkpoint_registry::history::Replace;
use checkpoint_registry::store::{Store, StoreError};
use checkpoint_registry::*;
use host_system::lock::is_stand_in;
use sandbox_spec::{Namespace, NetworkPolicy};
use tempfile::TempDir;

const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/format-1/home");

/// The home's empty folders, which git cannot hold.
const EMPTY: [&str; 3] =
    ["sandboxes/00000000000000bb/owner", "sandboxes/00000000000000ff/owner", "tmp"];

const NETWORK: u64 = 0xee;

/// Each file with its bytes, and each empty folder, by its path below `home`.
fn tree(home: &Path) -> BTreeMap<PathBuf, Option<Vec<u8>>> {
    let (mut found, mut ahead) = (BTreeMap::new(), vec![home.to_owned()]);
    while let Some(path) = ahead.pop() {
        let entries = path.read_dir().into_iter().flatten();
        let paths = entries.map(|entry| entry.unwrap().path());
        let children: Vec<_> = paths.filter(|path| !is_stand_in(path)).collect();
        if children.is_empty() {
            found.insert(path.strip_prefix(home).unwrap().to_owned(), fs::read(&path).ok());
        }
        ahead.extend(children);
    }
    found
}

fn open() -> (TempDir, Store) {
    let home = tempfile::tempdir().unwrap();
    for (path, bytes) in tree(FIXTURE.as_ref()) {
        let path = home.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes.unwrap()).unwrap();
    }
    EMPTY.iter().for_each(|folder| fs::create_dir_all(home.path().join(folder)).unwrap());
    let store = Store::new(home.path());
    (home, store)
}

fn all<T>(listed: Result<Vec<Result<T, StoreError>>, StoreError>) -> Vec<T> {
    listed.unwrap().into_iter().map(Result::unwrap).collect()
}

fn shop() -> Namespace {
    "shop".parse().unwrap()
}

fn exported() -> Fingerprint {
    let bytes = &include_bytes!("format-1/archive.tar")[..];
    archive::read(bytes, |_| Ok(io::sink())).unwrap().fingerprint
}

#[test]
fn everything_is_found() {
    let (_home, store) = open();
    let [seeded] = &all(store.checkpoints(&Namespace::default()))[..] else { panic!() };
    assert_eq!(seeded.config.policy.rules()[0].to_string(), "10.0.0.0/8:443/tcp");
    let [namesake, warm] = &all(store.checkpoints(&shop()))[..] else { panic!() };
    assert_eq!((&namesake.name, &*namesake.location.backend), (&seeded.name, "docker"));
    assert_eq!(warm.plan(&RestoreOptions::default()).unwrap().policy, NetworkPolicy::None);
    let evidence = Evidence::new("0000000000000011", vec![Process::new(214, 377)]);
    assert_eq!(warm.artifact.scope, Scope::Full(evidence));
    let lease = store.lease(namesake.artifact.id).unwrap().unwrap();
    assert!(lease.folder().join("volume-0.tar").is_file());

    let [cache, db] = &all(store.sandboxes())[..] else { panic!() };
    assert_eq!(db.artifacts().collect::<Vec<_>>(), [seeded.artifact.id, 0xcc.into()]);
    assert!(matches!(cache.hibernation, Some(Hibernation::Stopped(_))));
    assert!(!store.has_live_owner(db.id).unwrap() && store.own_sandbox(db.id).unwrap().is_some());

    let [network] = &all(store.networks())[..] else { panic!() };
    assert_eq!(cache.config.network, Some(network.name()));
    assert!(store.has_exported(exported()).unwrap());
}

#[test]
fn only_the_replaced_artifact_is_garbage() {
    let (home, store) = open();
    let mut expected = tree(home.path());
    store.sweep().unwrap();
    assert!(store.claim_unused_network(NETWORK.into()).unwrap().is_none());
    for id in store.artifacts().unwrap() {
        if let Some(garbage) = store.claim_garbage(id).unwrap() {
            garbage.delete().unwrap();
        }
    }
    expected.remove(Path::new("artifacts/0000000000000099/artifact.json")).unwrap();
    expected.insert("scratch".into(), None);
    assert_eq!(tree(home.path()), expected);
}

/// Shows that nothing is lost in reading, and that the fixture has the store's real layout.
#[test]
fn what_is_read_makes_the_same_home_again() {
    let (home, old) = open();
    let copy = tempfile::tempdir().unwrap();
    let new = Store::new(copy.path());
    for id in old.artifacts().unwrap() {
        let from = old.lease(id).unwrap().unwrap();
        let record = fs::read(from.folder().join("artifact.json")).unwrap();
        let to = new.begin_artifact(&ArtifactRecord::decode(&record).unwrap()).unwrap();
        if let Ok(volume) = fs::read(from.folder().join("volume-0.tar")) {
            fs::write(to.folder().join("volume-0.tar"), volume).unwrap();
        }
    }
    for saved in [Namespace::default(), shop()].iter().flat_map(|it| all(old.checkpoints(it))) {
        new.commit(&saved, &new.lease(saved.artifact.id).unwrap().unwrap(), Replace::Any).unwrap();
    }
    for sandbox in all(old.sandboxes()) {
        new.insert_sandbox(&sandbox).unwrap().unwrap();
    }
    for network in all(old.networks()) {
        new.insert_network(&network).unwrap();
    }
    new.record_export(exported()).unwrap();
    let mut expected = tree(home.path());
    for bytes in expected.values_mut().flatten() {
        *bytes = String::from_utf8_lossy(bytes).replace("\"format\": 1", "\"format\": 3").into();
    }
    assert_eq!(tree(copy.path()), expected);
}

#[test]
fn a_newer_or_damaged_file_is_reported_and_left_alone() {
    /// Tries to change or remove the record, or what it keeps alive.
    type Attempt = fn(&Store) -> Result<(), StoreError>;
    let export = format!("exports/{}.json", exported());
    let cases: [(&str, Attempt); 8] = [
        ("checkpoints/shop/warm.json", |store| {
            store.remove_checkpoint(&shop(), &"warm".parse().unwrap(), |_| true).map(drop)
        }),
        ("checkpoints/shop/warm.json", |store| store.claim_garbage(0x11.into()).map(drop)),
        ("sandboxes/db.json", |store| {
            store.remove_sandbox(&"db".parse().unwrap(), 0xbb.into()).map(drop)
        }),
        ("sandboxes/db.json", |store| store.claim_garbage(0xcc.into()).map(drop)),
        ("sandboxes/cache.json", |store| store.claim_unused_network(NETWORK.into()).map(drop)),
        ("artifacts/0000000000000099/artifact.json", |store| {
            store.claim_garbage(0x99.into()).map(drop)
        }),
        ("networks/00000000000000ee.json", |store| {
            store.claim_unused_network(NETWORK.into()).map(drop)
        }),
        (&export, |store| store.has_exported(exported()).map(drop)),
    ];
    for (file, attempt) in cases {
        let (home, store) = open();
        store.sweep().unwrap();
        let path = home.path().join(file);
        let text = fs::read_to_string(&path).unwrap();
        for (spoilt, cause) in [
            (text.replace("\"format\": 1", "\"format\": 4"), "upgrade Sandkeep"),
            (text.replace("\"format\": 1", "\"format\": 1, \"wall\": 1"), "damaged"),
            (text[..text.len() / 2].to_owned(), "damaged"),
            (String::new(), "damaged"),
        ] {
            fs::write(&path, spoilt).unwrap();
            let before = tree(home.path());
            let message = attempt(&store).expect_err(file).to_string();
            assert!(
                message.replace('\\', "/").contains(file) && message.contains(cause),
                "{message}"
            );
            store.sweep().unwrap();
            assert_eq!(tree(home.path()), before, "{file}");
        }
    }
}

#[test]
fn a_damaged_record_does_not_hide_the_others() {
    let (home, store) = open();
    fs::write(home.path().join("checkpoints/shop/seeded.json"), "{").unwrap();
    let listed = store.checkpoints(&shop()).unwrap();
    assert!(matches!(&listed[..], [Err(_), Ok(warm)] if warm.name.as_str() == "warm"));
}
