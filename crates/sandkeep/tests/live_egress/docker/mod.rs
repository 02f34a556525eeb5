//! On Docker. Each test has a network of its own, and its firewall rules touch no other.

mod lab;

use crate::fixtures::{IMAGE, Keep};

#[test]
#[ignore = "needs Docker"]
fn an_allowlist_is_refused_with_the_way_out() {
    let keep = Keep::on("docker");
    for words in
        [format!("run --allow 192.0.2.1:443 {IMAGE}"), "egress check --allow 192.0.2.1:443".into()]
    {
        assert!(keep.fails(&words).contains("sandkeep egress rules"));
    }
    assert_eq!(keep.sandboxes(), [""; 0]);
}

#[test]
#[ignore = "needs Docker"]
fn no_network_is_filtered_with_nothing_dialled() {
    let keep = Keep::on("docker");
    keep.check("--net none").is("filtered", "host=no-route").has("not_tested", "dns");
    assert!(keep.fails("egress check --network no-such-net").contains("has no network"));
}
