//! On Docker. Each test has a network of its own, and its firewall rules touch no other.

mod lab;

use crate::support::{IMAGE, Sandkeep};

#[test]
#[ignore = "needs Docker"]
fn an_allowlist_is_refused_with_the_way_out() {
    let keep = Sandkeep::on("docker");
    keep.fails(&format!("run --allow 192.0.2.1:443 {IMAGE}"), 125, "sandkeep egress rules");
    keep.fails("egress check --allow 192.0.2.1:443", 1, "sandkeep egress rules");
    assert_eq!(keep.sandboxes(), [""; 0]);
}

#[test]
#[ignore = "needs Docker"]
fn no_network_is_filtered_with_nothing_dialled() {
    let keep = Sandkeep::on("docker");
    keep.check("--net none").is("filtered", "host=no-route").has("not_tested", "dns");
    keep.fails("egress check --network no-such-net", 1, "has no network");
}
