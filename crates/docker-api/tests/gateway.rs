//! How a sandbox is split into a gateway and a guest, and where the gateway finds the host.

use docker_api::gateway::{gateway_config, guest_config, join_gateway, make_gateway};
use docker_api::inspection::{Inspection, Network};
use docker_api::settings;
use egress_gateway::Surroundings;
use sandbox_spec::{Argv, Spec};
use serde_json::{Value, json};

#[test]
fn the_gateway_has_the_network_and_the_guest_the_rest() {
    let spec = Spec::new("agent").allow("*.a.test:443").secret("KEY@api.a.test").env("A", "b");
    let spec = spec.network("shared").alias("agent").hostname("box").port("8080:80").memory("1G");
    // The guest must not choose what the target `host` opens.
    let spec = spec.extra_host("db:192.0.2.1").extra_host("host.microsandbox.internal:192.0.2.2");
    let (sandbox, argv) = (spec.build().unwrap(), Argv::new(["program"]).unwrap());

    let own = gateway_config(&sandbox, "gateway".parse().unwrap()).unwrap();
    let mut gateway = settings::container(&own, &argv).unwrap();
    make_gateway(&mut gateway, &own);
    let mut guest = settings::container(&guest_config(&sandbox).unwrap(), &argv).unwrap();
    join_gateway(&mut guest, "ID");
    insta::assert_snapshot!(format!("{gateway:#}\n{guest:#}"));
}

/// The host's addresses, and the subnets that are open.
fn found(router: &str, driver: &str, pool: Value) -> String {
    let endpoint = json!({ "Gateway": router, "IPv6Gateway": "", "GlobalIPv6Address": "" });
    let inspection = json!({
        "State": { "Status": "running" },
        "NetworkSettings": { "Networks": { "shared": endpoint } },
    });
    let inspection: Inspection = serde_json::from_value(inspection).unwrap();
    let network = json!({ "Driver": driver, "IPAM": { "Config": [pool] } });
    let network: Network = serde_json::from_value(network).unwrap();
    let mut surroundings = Surroundings::default();
    inspection.complete(&mut surroundings, Some(&network));
    format!("{:?} {:?}", surroundings.host, surroundings.subnets)
}

#[test]
fn the_host_is_found_on_a_bridge_and_a_lan_stays_closed() {
    let pool = || json!({ "Subnet": "10.9.0.0/16" });
    assert_eq!(found("10.9.0.1", "bridge", pool()), "[10.9.0.1] [10.9.0.0/16]");
    assert_eq!(found("", "bridge", pool()), "[10.9.0.1] [10.9.0.0/16]", "an internal network");
    let ranged = json!({ "Subnet": "10.9.0.0/16", "IPRange": "10.9.5.0/24" });
    assert_eq!(found("", "bridge", ranged), "[10.9.5.0, 10.9.5.1] [10.9.0.0/16]");
    assert_eq!(found("10.9.0.1", "macvlan", pool()), "[] []");
}
