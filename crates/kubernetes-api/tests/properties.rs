//! What holds for every pod.

use kubernetes_api::spec::Spec;
use kubernetes_api::{Placement, Plan, pod_name};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// What the kubelet makes of a value: `$$` is one dollar sign, and `$(NAME)` is replaced.
fn expand(value: &str) -> String {
    value.split("$$").map(|part| part.replace("$(", "<expanded>")).collect::<Vec<_>>().join("$")
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn every_sandbox_name_makes_a_dns_label(name in "[a-zA-Z0-9][a-zA-Z0-9._-]{1,95}", id: u64) {
        let pod = pod_name(&name.parse().unwrap(), format_args!("{id:016x}"));
        prop_assert!(pod.len() <= 63 && !pod.starts_with('-') && !pod.ends_with('-'));
        prop_assert!(pod.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-')));
    }

    #[test]
    fn the_kubelet_gives_the_guest_each_value_as_it_was(value in r"[$()A é\n]{1,12}") {
        let config = &Spec::new("app").env("A", &value).build().unwrap();
        let plan = Plan {
            name: "box",
            config,
            image: &config.image,
            architecture: None,
            gateway_image: None,
            component: "sandbox",
            is_detached: false,
            placement: &Placement::default(),
        };
        let env = plan.pod().spec.unwrap().containers.remove(0).env.unwrap();
        prop_assert_eq!(expand(env[0].value.as_ref().unwrap()), value);
    }
}
