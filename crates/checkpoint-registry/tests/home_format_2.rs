//! A home and an archive that commit 3a9511c wrote, which every later release must open.
//!
//! `format-2/record.sh` shows the commands that made them. Never edit them: homes like it exist.

use std::collections::BTreeMap;
use std::path::Path;
use std::{fs, io};

use checkpoint_registry::history::{Kind, Lineage, Replace};
use checkpoint_registry::store::{Store, StoreError};
use checkpoint_registry::{Checkpoint, Id, RestoreOptions, Stored, archive};
use sandbox_spec::{Namespace, NetworkPolicy};
use tempfile::TempDir;

const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/format-2/home");

const UNDO: &str = "agent-20270102-132756-0dce";
const SEED: &str = "seed-busybox-e02b3e694139443af33d0b8b";
const PARTS: [&str; 2] = ["filled.59a2b2af.db", "filled.59a2b2af.web"];

fn copy(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in from.read_dir().unwrap().map(Result::unwrap) {
        let (from, to) = (entry.path(), to.join(entry.file_name()));
        if from.is_dir() { copy(&from, &to) } else { fs::copy(from, to).map(drop).unwrap() }
    }
}

fn open() -> (TempDir, Store) {
    let home = tempfile::tempdir().unwrap();
    copy(FIXTURE.as_ref(), home.path());
    let store = Store::new(home.path());
    // git cannot hold these empty folders.
    for sandbox in all(store.sandboxes()) {
        fs::create_dir(store.owner_folder(sandbox.id)).unwrap();
    }
    (home, store)
}

fn all<T>(listed: Result<Vec<Result<T, StoreError>>, StoreError>) -> Vec<T> {
    listed.unwrap().into_iter().map(Result::unwrap).collect()
}

fn checkpoints(store: &Store) -> BTreeMap<String, Checkpoint> {
    let listed = all(store.checkpoints(&Namespace::default())).into_iter();
    listed.map(|checkpoint| (checkpoint.name.to_string(), checkpoint)).collect()
}

fn names_of(store: &Store, artifacts: &[Id]) -> Vec<String> {
    let name = |id: &Id| checkpoints(store).into_iter().find(|(_, it)| it.artifact.id == *id);
    artifacts.iter().map(|id| name(id).unwrap().0).collect()
}

#[test]
fn each_checkpoint_has_its_source_settings_and_volumes() {
    let (_home, store) = open();
    let saved = checkpoints(&store);
    let expected = [UNDO, PARTS[0], PARTS[1], SEED, "theirs", "turn-1", "turn-2"];
    assert_eq!(Vec::from_iter(saved.keys()), expected);
    for name in ["turn-1", "turn-2", UNDO] {
        let Checkpoint { source, artifact, .. } = &saved[name];
        let plan = saved[name].plan(&RestoreOptions::default()).unwrap();
        assert_eq!((source.as_str(), &plan.policy), ("agent", &NetworkPolicy::None));
        assert_eq!(plan.env.get("WHO"), Some("me"));
        assert_eq!(artifact.volumes, ["/work".parse().unwrap()]);
        assert_eq!(artifact.volumes_in_image, artifact.volumes);
    }
    assert!(saved[SEED].config.init);
    assert_eq!(saved[SEED].workload, saved["turn-1"].workload);
}

#[test]
fn annotations_keep_their_ancestors_and_messages() {
    let (_home, store) = open();
    let saved = checkpoints(&store);
    for (name, ancestors, message) in [
        ("turn-1", &[][..], Some("after turn 1")),
        ("turn-2", &["turn-1"], Some("after turn 2")),
        (UNDO, &["turn-2", "turn-1"], Some("before the rollback to turn-1")),
        ("theirs", &[], None),
        (SEED, &[], None),
    ] {
        let annotation = store.annotation(saved[name].artifact.id).unwrap();
        assert_eq!(names_of(&store, &annotation.ancestors), ancestors, "{name}");
        assert_eq!(annotation.message.as_deref(), message, "{name}");
    }
}

#[test]
fn each_checkpoint_is_in_the_history_of_its_own_sandbox_alone() {
    let (_home, store) = open();
    let revisions = || all(store.revisions(&Namespace::default()));
    let kinds: Vec<_> = revisions().iter().map(|it| it.kind.as_str()).collect();
    assert_eq!(kinds, ["undo", "part", "part", "saved", "imported", "saved", "saved"]);

    let history = |name: &str| store.history(revisions(), &name.parse().unwrap()).unwrap();
    let newest = |kind| history("agent").newest(kind).map(|it| it.checkpoint.name.to_string());
    assert_eq!(
        [newest(Kind::Saved), newest(Kind::Undo)],
        ["turn-2", UNDO].map(|it| Some(it.into()))
    );
    assert_eq!(history("agent").into_revisions().len(), 3);
    assert_eq!(history("shop-db").into_revisions(), []);
    let part = PARTS[0].parse().unwrap();
    assert!(store.check_replacement(&Namespace::default(), &part, Replace::Any).is_err());

    let mut agent = store.sandbox(&"agent".parse().unwrap()).unwrap().unwrap();
    store.remove_sandbox(&agent.name, agent.id).unwrap();
    (agent.id, agent.created) = (1.into(), "2100-01-01T00:00:00Z".parse().unwrap());
    store.insert_sandbox(&agent).unwrap().unwrap();
    assert_eq!(history("agent").into_revisions(), []);
}

#[test]
fn each_sandbox_knows_where_its_files_came_from() {
    let (_home, store) = open();
    let sandboxes = all(store.sandboxes());
    let expected = [
        ("agent", &["turn-1"][..]),
        ("copy", &["turn-2", "turn-1"]),
        ("shop-db", &[PARTS[0]]),
        ("shop-web", &[PARTS[1]]),
    ];
    assert_eq!(sandboxes.len(), expected.len());
    let note = |id, name| fs::read(store.sandbox_folder(id).join(name)).unwrap();
    for (sandbox, (name, ancestors)) in sandboxes.iter().zip(expected) {
        assert!(sandbox.name.as_str() == name && sandbox.detached, "{name}");
        let lineage = Lineage::decode(&note(sandbox.id, "lineage")).unwrap();
        assert_eq!(names_of(&store, &lineage.ancestors), ancestors, "{name}");
        assert!(!lineage.passed.is_empty(), "{name}");
    }
    let start = Checkpoint::decode(&note(sandboxes[1].id, "start-checkpoint")).unwrap();
    assert_eq!(start, checkpoints(&store)["turn-2"]);
}

#[test]
fn a_stacks_parts_keep_their_roles_and_their_network() {
    let (_home, store) = open();
    let [network] = &all(store.networks())[..] else { panic!() };
    for (part, service) in PARTS.into_iter().zip(["db", "web"]) {
        let config = &checkpoints(&store)[part].config;
        assert_eq!(config.labels.get("sandkeep-stack"), Some("shop"));
        let role = config.labels.get("sandkeep-stack-role").unwrap();
        assert_eq!(serde_json::from_str::<serde_json::Value>(role).unwrap()["service"], service);
        assert_eq!(config.aliases, [service.parse().unwrap()]);
        assert_eq!(config.network, Some(network.name()));
    }
    assert!(store.claim_unused_network(network.id).unwrap().is_none());
}

#[test]
fn nothing_is_garbage_and_nothing_is_lost_in_writing_it_again() {
    let (_home, store) = open();
    store.sweep().unwrap();
    let artifacts = store.artifacts().unwrap();
    assert_eq!(artifacts.len(), checkpoints(&store).len());
    assert!(artifacts.into_iter().all(|id| store.claim_garbage(id).unwrap().is_none()));
    for checkpoint in checkpoints(&store).into_values() {
        assert_eq!(Checkpoint::decode(&checkpoint.encode().unwrap()).unwrap(), checkpoint);
    }
    for sandbox in all(store.sandboxes()) {
        store.update_sandbox(&sandbox.name, sandbox.id, |it| it.detached = false).unwrap();
        let written = store.update_sandbox(&sandbox.name, sandbox.id, |it| it.detached = true);
        assert_eq!(written.unwrap(), Some(sandbox));
    }
}

#[test]
fn the_archive_is_whole_and_is_what_the_home_imported() {
    let bytes = &include_bytes!("format-2/archive.tar")[..];
    let manifest = archive::read(bytes, |_| Ok(io::sink())).unwrap().manifest;
    assert_eq!(manifest.name, Some("theirs".parse().unwrap()));
    assert_eq!(manifest.config.env.get("WHO"), Some("colleague"));
    assert_eq!(manifest.config.limits.memory, Some("64M".parse().unwrap()));
    assert_eq!(manifest.config, checkpoints(&open().1)["theirs"].config);
}
