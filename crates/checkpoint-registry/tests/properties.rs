//! What holds for every checkpoint.

use checkpoint_registry::archive::{confine, needs};
use checkpoint_registry::{Checkpoint, RestoreOptions, Stored};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sandbox_spec::{NetworkPolicy, Spec};

fn checkpoint() -> impl Strategy<Value = Checkpoint> {
    let policies: [fn(Spec) -> Spec; 4] =
        [Spec::default_network, Spec::public_network, Spec::no_network, |it| {
            it.allow("10.0.0.1:80")
        }];
    (0..4_usize, r"[^\x00]{0,12}", 1..4096_u32).prop_map(move |(policy, text, megabytes)| {
        let spec = Spec::new("app").env("A", &text).command(["echo", &text]).label("team", "a");
        let mut checkpoint =
            Checkpoint::decode(include_bytes!("format-1/checkpoint.json")).unwrap();
        checkpoint.config = policies[policy](spec).memory(format!("{megabytes}M")).build().unwrap();
        checkpoint
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_restore_of_what_was_stored_has_the_same_spec(checkpoint in checkpoint()) {
        let stored = Checkpoint::decode(&checkpoint.encode().unwrap()).unwrap();
        prop_assert_eq!(stored.plan(&RestoreOptions::default()).unwrap(), checkpoint.config);
    }

    #[test]
    fn a_spec_from_elsewhere_reaches_a_private_address_only_by_a_grant(checkpoint in checkpoint()) {
        let mut config = checkpoint.config;
        confine(&mut config, &RestoreOptions::default());
        let is_closed = matches!(config.policy, NetworkPolicy::Public | NetworkPolicy::None);
        prop_assert_eq!(needs(&config).is_empty(), is_closed);
        prop_assert_eq!(config.labels.iter().count(), 0);
    }
}
