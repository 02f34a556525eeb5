//! What to do about a leg that was not as wanted.

use crate::report::{Leg, LegKind, Outcome, Reason};

/// One sentence for each distinct fault, with leaks first.
pub(crate) fn for_legs(legs: &[Leg], is_msb: bool) -> Vec<String> {
    let leaks = legs.iter().filter(|leg| leg.is_leak()).map(|leg| close(leg, is_msb));
    let doubts = legs.iter().filter(|leg| !leg.is_leak() && !leg.is_as_wanted()).map(settle);
    let mut remedies = Vec::new();
    for remedy in leaks.chain(doubts) {
        if !remedies.contains(&remedy) {
            remedies.push(remedy);
        }
    }
    remedies
}

fn close(leg: &Leg, is_msb: bool) -> String {
    let tool = if leg.target.starts_with('[') { "ip6tables" } else { "iptables" };
    let close_chain = |traffic, chain| {
        format!(
            "drop the network's traffic {traffic} in the {chain} chain of {tool}; \
             `sandkeep egress rules` prints the rules"
        )
    };
    match leg.kind {
        _ if is_msb => {
            "start the sandbox with `--net none`, or `--allow` only what it needs".into()
        }
        LegKind::Host => close_chain("to the host", "INPUT"),
        LegKind::Dns => {
            "lookups leave the network: close port 53 with the rest of its traffic, and \
                         if Docker's resolver still forwards them from the host, use an internal \
                         network on Docker 26 or later"
                .into()
        }
        _ => close_chain("to the outside", "DOCKER-USER"),
    }
}

fn settle(leg: &Leg) -> String {
    let target = &leg.target;
    match leg.reason {
        _ if leg.outcome() == Outcome::Denied => {
            format!("{target} is meant to be reachable: let it through in the policy or firewall")
        }
        Reason::NoControl if leg.kind == LegKind::Allowed => {
            format!("the host cannot reach {target} either: bring it up, and check again")
        }
        Reason::NoControl => format!("replace {target} with something that the host can reach"),
        Reason::NoTarget => {
            format!("name a target for {target} with `--target`, or use `--public`")
        }
        Reason::Silent => {
            format!("{target} must answer HTTP or TLS, or speak first, to be checked on msb")
        }
        Reason::Intercepted => {
            "use a target on another port, and `--dns-name` to check lookups".into()
        }
        Reason::UnknownGateway => "use a bridge network on which the host has an address".into(),
        Reason::NoListener => {
            "let a container on the host's network listen, or allow it more time with \
             `--listener-timeout`, `run --probe-listener-timeout` or SANDBOX_EGRESS_LISTENER_READY_MS".into()
        }
        Reason::ToolMissing | Reason::ProbeFailed | Reason::Garbled => {
            "give `--image` a busybox image that the backend has or can pull, and check again"
                .into()
        }
        _ => format!("check again, and if {target} stays unclear, use another target"),
    }
}
