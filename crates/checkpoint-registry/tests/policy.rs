//! A network policy through a checkpoint's record and a restore.

use checkpoint_registry::{Checkpoint, RestoreOptions, Stored};
use sandbox_spec::NetworkPolicy;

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
fn a_restore_cannot_have_both_an_allowlist_and_the_whole_internet() {
    let options = RestoreOptions::default;
    assert!(options().public_network().allow("a.test:1").check().is_err());
    assert!(options().allow("a.test:1").default_network().check().is_err());
    assert_eq!(options().no_network().allow("a.test:1").allow("b.test:1").check(), Ok(()));
}
