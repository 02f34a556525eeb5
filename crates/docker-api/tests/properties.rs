//! What holds for every container.

use docker_api::settings;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sandbox_spec::{Argv, Spec};
use serde_json::json;

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn its_text_and_limits_reach_the_engine_as_they_were_given(
        text in r"[^\x00]{1,12}",
        megabytes in 6..4096_u64,
        port in 1_u16..,
    ) {
        let spec = Spec::new("app").env("A", &text).memory(format!("{megabytes}M")).port(port);
        let argv = Argv::new(["echo", &text]).unwrap();
        let container = settings::container(&spec.build().unwrap(), &argv).unwrap();
        prop_assert_eq!(&container["Entrypoint"], &json!(["echo", text]));
        prop_assert_eq!(&container["Env"], &json!([format!("A={text}")]));
        let host = &container["HostConfig"];
        prop_assert_eq!(json!([host["Memory"], host["MemorySwap"]]), json!(vec![megabytes << 20; 2]));
        prop_assert_eq!(&host["PortBindings"][format!("{port}/tcp")][0]["HostIp"], "127.0.0.1");
    }
}
