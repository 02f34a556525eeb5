//! A network policy through a checkpoint's record and a restore.

use checkpoint_registry::{Checkpoint, RestoreOptions, Stored};
use sandbox_spec::{Build, NetworkPolicy, Spec};

fn stored_with(policy: NetworkPolicy) -> Checkpoint {
    let mut checkpoint = Checkpoint::decode(include_bytes!("format-1/checkpoint.json")).unwrap();
    checkpoint.config.policy = policy;
    checkpoint.config.secrets = vec!["KEY@api.example.test".parse().unwrap()];
    Checkpoint::decode(&checkpoint.encode().unwrap()).unwrap()
}

#[test]
fn a_checkpoint_with_a_secret_keeps_its_policy_unless_the_restore_names_another() {
    let options = RestoreOptions::default;
    for recorded in [NetworkPolicy::Default, NetworkPolicy::Public] {
        let checkpoint = stored_with(recorded.clone());
        let planned = |options| checkpoint.plan(&options).unwrap().policy;
        assert_eq!(planned(options()), recorded);
        assert_eq!(planned(options().public_network()), NetworkPolicy::Public);
        assert_eq!(planned(options().default_network()), NetworkPolicy::Default);
        assert_eq!(planned(options().public_network().no_network()), NetworkPolicy::None);
    }
}

#[test]
fn a_record_neither_keeps_nor_accepts_a_build_or_files() {
    let plain = stored_with(NetworkPolicy::None);
    let start = Spec::from_build(Build::new("/etc")).copy_bytes("secret", "/note").build().unwrap();
    let mut checkpoint = plain.clone();
    (checkpoint.config.build, checkpoint.config.files) = (start.build.clone(), start.files.clone());
    let bytes = checkpoint.encode().unwrap();
    assert_eq!(bytes, plain.encode().unwrap());

    for key in ["build", "files"] {
        let mut record: serde_json::Value = serde_json::from_slice(&bytes).unwrap();
        record["spec"][key] = serde_json::to_value(&start).unwrap()[key].take();
        let refusal = Checkpoint::decode(record.to_string().as_bytes()).unwrap_err();
        assert!(refusal.to_string().contains("cannot have `build` or `files`"), "{refusal}");
    }
}

#[test]
fn a_restore_cannot_have_both_an_allowlist_and_the_whole_internet() {
    let options = RestoreOptions::default;
    assert!(options().public_network().allow("a.test:1").check().is_err());
    assert!(options().allow("a.test:1").default_network().check().is_err());
    assert_eq!(options().no_network().allow("a.test:1").allow("b.test:1").check(), Ok(()));
}
