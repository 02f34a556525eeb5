//! `egress check` and `--require-filtered`, where the gateway completes some handshakes itself.

use testkit::Internet;

use crate::support::{IMAGE, Sandkeep};

const TARGETS: &str = "203.0.113.2:443,203.0.113.2:80,203.0.113.2:7001";
const WEB: &str = "--allow www.example.test:443 --allow www.example.test:80";

#[test]
#[ignore = "needs Docker"]
fn the_verdict_is_the_peers_and_not_the_gateways() {
    let internet = Internet::start();
    let keep = Sandkeep::trusting(&internet, "key");
    let dials = format!("--target {TARGETS} --dns-name leak.test --timeout 15s");
    let closed = "outbound=proxy-403 outbound=proxy-403 outbound=reset host=reset dns=no-such-name";
    let filtered = format!("{closed} allowed=replied allowed=replied");
    keep.check(&format!("{WEB} {dials}")).is("filtered", &filtered);

    let name = keep.idle(&format!("{WEB} --require-filtered --probe-target {TARGETS}"), IMAGE);
    keep.check(&format!("{name} {dials}")).is("filtered", &filtered);
    keep.ok(&["stop", &name]);
    keep.check(&format!("{name} {dials}")).is("filtered", &filtered);

    keep.ok(&["egress", "allow", &name, "203.0.113.0/24:443"]);
    keep.fails(&["start", &name], 1, "203.0.113.2:443");
    assert_eq!(keep.json(&["inspect", &name])["state"], "exited");

    let secret = keep.idle("--net default --secret API_KEY@api.example.test", IMAGE);
    keep.check(&format!("{secret} --target 203.0.113.2:443"))
        .is("open", "outbound=replied host=arrived");

    // The gateway takes these connections, and has nobody to hand them to.
    let nobody = keep.idle(&format!("{WEB} --add-host www.example.test:203.0.113.1"), IMAGE);
    let report = keep.check(&format!("{nobody} {dials}"));
    report.is("inconclusive", &format!("{closed} allowed=silent allowed=silent"));
    assert_eq!(keep.sandboxes().len(), 3);
}
