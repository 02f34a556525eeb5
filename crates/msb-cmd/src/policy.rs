//! The network policy as flags that `create` and `restore` both take.

use std::fmt::Display;
use std::net::IpAddr;
use std::ops::RangeInclusive;

use sandbox_spec::{AllowRule, Config, NetworkPolicy, Target};

use crate::Invocation;

/// What msb lets a guest reach by default.
const OPEN_RULES: [&str; 2] = ["allow@dns", "allow:egress@public"];

pub(crate) fn policy(call: Invocation, config: &Config, host_addresses: &[IpAddr]) -> Invocation {
    let is_open = config.policy.reaches_internet();
    let denials: Vec<_> = match config.policy {
        NetworkPolicy::Public => host_addresses.iter().filter_map(denial).collect(),
        _ => Vec::new(),
    };
    if is_open && config.host_ports.is_empty() && denials.is_empty() {
        return call;
    }
    // `restore` takes a rule only beside a default, so msb's own policy is spelled out.
    let open = OPEN_RULES.into_iter().filter(|_| is_open).map(str::to_owned);
    let host_ports = config.host_ports.iter().map(|port| port.get());
    let host_ports = host_ports.map(|port| egress_rule(true, "host", "tcp", Some(port..=port)));
    let egress =
        config.policy.rules().iter().map(rule).chain(host_ports).chain(denials).chain(open);
    // `restore` can only deny both directions, which would close the published ports.
    let ingress = (!config.ports.is_empty()).then(|| "allow:ingress@any".to_owned());
    call.flag("net-default", "deny").flags("net-rule", egress.chain(ingress))
}

/// msb takes a public address of its own host for the internet. It denies the others by itself.
fn denial(address: &IpAddr) -> Option<String> {
    let peer = match address {
        _ if address.is_loopback() => return None,
        IpAddr::V4(v4) if v4.is_private() || v4.is_link_local() => return None,
        IpAddr::V6(v6) if v6.is_unique_local() || v6.is_unicast_link_local() => return None,
        IpAddr::V4(v4) => v4.to_string(),
        IpAddr::V6(v6) => format!("[{v6}]"),
    };
    Some(egress_rule(false, &peer, "any", None))
}

fn rule(rule: &AllowRule) -> String {
    let peer = match rule.target() {
        Target::Domain(name) => domain(name),
        Target::Suffix(name) => suffix(name),
        other => other.to_string(),
    };
    egress_rule(true, &peer, rule.protocol(), Some(rule.ports()))
}

/// Without the prefix, a host named `public` or `any` would be one of msb's groups.
pub(crate) fn domain(name: impl Display) -> String {
    format!("domain={name}")
}

pub(crate) fn suffix(name: impl Display) -> String {
    format!("suffix={name}")
}

/// msb's grammar takes one protocol and one range of ports at a time.
pub(crate) fn egress_rule(
    allows: bool,
    peer: &str,
    protocol: impl Display,
    ports: Option<RangeInclusive<u16>>,
) -> String {
    let ports = match ports.map(RangeInclusive::into_inner) {
        None => "any".to_owned(),
        Some((first, last)) if first == last => first.to_string(),
        Some((first, last)) => format!("{first}-{last}"),
    };
    format!("{}:egress@{peer}:{protocol}:{ports}", if allows { "allow" } else { "deny" })
}
