//! The policy that msb reports for one guest, as the flags of another.

use msb_classify::reply::{Action, Destination, Direction, Network, Rule};

use crate::policy::{domain, egress_rule, suffix};
use crate::{Probe, Refusal};

type Result<T> = std::result::Result<T, Refusal>;

impl Probe {
    /// A guest with the same egress as `network`, and whether that takes in the internet at large.
    pub fn copying(network: &Network) -> Result<(Self, bool)> {
        let policy = match &network.policy {
            _ if !network.enabled => {
                return Ok((Self::default().copied_policy(false, Vec::new()), false));
            }
            None => return Ok((Self::default(), true)),
            Some(policy) => policy,
        };
        let (allows_by_default, mut rules) = (allows(policy.default_egress)?, Vec::new());
        let mut allows_public = allows_by_default;
        for rule in policy.rules.iter().filter(|rule| rule.direction != Direction::Ingress) {
            let target = target(&rule.destination)?;
            allows_public |= allows(rule.action)? && matches!(target.as_str(), "any" | "public");
            rules.extend(words(rule, &target)?);
        }
        Ok((Self::default().copied_policy(allows_by_default, rules), allows_public))
    }
}

fn words(rule: &Rule, target: &str) -> Result<Vec<String>> {
    if rule.direction == Direction::Unknown {
        return Err(unknown("a direction"));
    }
    let allows = allows(rule.action)?;
    let mut protocols: Vec<_> = rule.protocols.iter().map(String::as_str).collect();
    protocols.extend(rule.protocols.is_empty().then_some("any"));
    let mut ranges: Vec<_> = rule.ports.iter().map(|ports| Some(ports.start..=ports.end)).collect();
    ranges.extend(rule.ports.is_empty().then_some(None));
    let for_each_range = |protocol| {
        ranges.iter().map(move |ports| egress_rule(allows, target, protocol, ports.clone()))
    };
    Ok(protocols.into_iter().flat_map(for_each_range).collect())
}

fn target(destination: &Destination) -> Result<String> {
    Ok(match destination {
        Destination::Any => "any".to_owned(),
        Destination::Cidr(network) if network.contains(':') => format!("[{network}]"),
        Destination::Cidr(network) => network.clone(),
        Destination::Domain(name) => domain(name),
        Destination::DomainSuffix(name) => suffix(name),
        Destination::Group(group) => match group.as_str() {
            "metadata" => "meta".to_owned(),
            "link_local" => "link-local".to_owned(),
            "public" | "private" | "loopback" | "multicast" | "host" => group.clone(),
            _ => return Err(unknown("a group")),
        },
        _ => return Err(unknown("a destination")),
    })
}

fn allows(action: Action) -> Result<bool> {
    match action {
        Action::Allow => Ok(true),
        Action::Deny => Ok(false),
        _ => Err(unknown("an action")),
    }
}

fn unknown(what: &str) -> Refusal {
    Refusal::new(format!("a copy of a policy with {what} that is new"), "upgrade this library")
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn copy(policy: Value) -> Result<(Probe, bool)> {
        Probe::copying(
            &serde_json::from_value(json!({ "enabled": true, "policy": policy })).unwrap(),
        )
    }

    fn denying(rules: Value) -> Value {
        json!({ "default_egress": "deny", "default_ingress": "deny", "rules": rules })
    }

    #[test]
    fn no_policy_is_msbs_open_default() {
        assert_eq!(copy(Value::Null).unwrap(), (Probe::default(), true));
    }

    #[test]
    fn egress_rules_are_copied_in_order() {
        let (probe, allows_public) = copy(denying(json!([
            { "action": "deny", "direction": "any", "destination": { "group": "link_local" } },
            { "action": "allow", "direction": "ingress", "destination": "any" },
            { "action": "allow", "direction": "egress", "destination": { "cidr": "2001:db8::/32" },
              "protocols": ["tcp", "udp"], "ports": [{ "start": 80, "end": 90 }] },
        ])))
        .unwrap();
        let rules = [
            "deny:egress@link-local:any:any",
            "allow:egress@[2001:db8::/32]:tcp:80-90",
            "allow:egress@[2001:db8::/32]:udp:80-90",
        ];
        assert_eq!(probe, Probe::default().copied_policy(false, rules.map(Into::into).into()));
        assert!(!allows_public);
    }

    #[test]
    fn a_rule_for_the_internet_is_noticed_and_an_unknown_one_refused() {
        let to = |group| json!([{ "action": "allow", "direction": "egress", "destination": { "group": group } }]);
        assert!(copy(denying(to("public"))).unwrap().1);
        assert!(copy(denying(to("orbit"))).unwrap_err().what.contains("a group"));
    }
}
