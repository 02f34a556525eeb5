//! The printed rules.

use egress_probe::{Firewall, FirewallError};

fn firewall(allowed: &[&str]) -> Result<Firewall, FirewallError> {
    let allowed: Vec<_> = allowed.iter().map(|rule| rule.parse().unwrap()).collect();
    Firewall::new("br-1", &allowed)
}

#[test]
fn closes_both_chains_in_both_families() {
    let allowed = ["10.0.0.0/8:53/udp", "[2001:db8::1]:80-90", "host:8080"];
    insta::assert_snapshot!(firewall(&allowed).unwrap().script());
}

#[test]
fn undo_deletes_exactly_what_was_inserted() {
    let firewall = firewall(&["192.0.2.1:443"]).unwrap();
    let inserted = firewall.script().replace("tables -I ", "tables -D ");
    let inserted: Vec<_> = inserted.lines().filter(|line| line.contains("-i br-1")).collect();
    let undo = firewall.undo_script();
    let deleted =
        undo.lines().filter_map(|line| line.split_once("; do ")?.1.strip_suffix("; done"));
    assert_eq!(deleted.collect::<Vec<_>>(), inserted);
}

#[test]
fn refuses_what_iptables_cannot_say() {
    for rule in ["example.com:443", "*.example.com:443"] {
        assert!(matches!(firewall(&[rule]), Err(FirewallError::Domain(_))));
    }
    for bridge in ["", "-i", "br+", "a b", "a;reboot", "a-name-that-is-too-long"] {
        assert!(matches!(Firewall::new(bridge, &[]), Err(FirewallError::Bridge(_))), "{bridge}");
    }
}
