//! On msb, a throwaway guest gets the policy that msb reports for the sandbox.

use egress_probe::{Platform, Settings};
use futures_util::FutureExt;
use msb_classify::reply::{self, Action, Destination, Direction, Network, Rule};
use msb_cmd::Probe;
use sandbox_spec::NetworkPolicy;

use super::prober::Place;
use super::runner::LIFETIME;
use super::{Prober, Subject, Vantage};
use crate::backend::async_trait;
use crate::error::unless;
use crate::msb::{Msb, machine};
use crate::{Error, ErrorKind, Result};

#[async_trait]
impl Prober for Msb {
    async fn vantage(&self, subject: Subject<'_>, settings: &Settings) -> Result<Vantage> {
        let (probe, allows_public) = match subject {
            Subject::Spec(config) => (Probe::default(), config.policy == NetworkPolicy::Default),
            Subject::Sandbox(sandbox) => {
                let asked = self.call(&msb_cmd::sandbox::inspect(&machine(sandbox)?)).await;
                let said = unless(ErrorKind::NotFound, asked)?;
                let said = said.ok_or_else(|| Error::not_running(&sandbox.record.name))?;
                copy_policy(&reply::inspect(&said.stdout)?.effective().network)?
            }
        };
        let (msb, is_copy) = (self.clone(), matches!(subject, Subject::Sandbox(_)));
        let probe = probe.show_every_answer(settings.dns_name.is_some());
        let guest: Place = Box::new(move |mut guest| {
            async move {
                let config = &mut guest.record.config;
                if is_copy {
                    // What we asked for does not count: msb may have dropped it.
                    config.policy = NetworkPolicy::Default;
                }
                config.limits.memory = Some("256M".parse()?);
                config.limits.lifetime = Some(LIFETIME);
                msb.boot_with(&mut guest, true, |name, config| probe.create(name, config)).await
            }
            .boxed()
        });
        Ok(Vantage { platform: Platform::msb(allows_public), guest, host: None })
    }
}

/// A guest with the same egress, and whether that takes in the internet at large.
fn copy_policy(network: &Network) -> Result<(Probe, bool)> {
    let policy = match &network.policy {
        _ if !network.enabled => {
            return Ok((Probe::default().copied_policy(false, Vec::new()), false));
        }
        None => return Ok((Probe::default(), true)),
        Some(policy) => policy,
    };
    let (allows_by_default, mut rules) = (allows(policy.default_egress)?, Vec::new());
    let mut allows_public = allows_by_default;
    for rule in policy.rules.iter().filter(|rule| rule.direction != Direction::Ingress) {
        let target = target(&rule.destination)?;
        allows_public |= allows(rule.action)? && matches!(target.as_str(), "any" | "public");
        rules.extend(words(rule, &target)?);
    }
    Ok((Probe::default().copied_policy(allows_by_default, rules), allows_public))
}

/// msb's grammar takes one protocol and one range of ports at a time.
fn words(rule: &Rule, target: &str) -> Result<Vec<String>> {
    if rule.direction == Direction::Unknown {
        return Err(unknown("a direction"));
    }
    let action = if allows(rule.action)? { "allow" } else { "deny" };
    let or_any = |list: Vec<String>| if list.is_empty() { vec!["any".to_owned()] } else { list };
    let ranges = rule.ports.iter().map(|ports| match (ports.start, ports.end) {
        (first, last) if first == last => first.to_string(),
        (first, last) => format!("{first}-{last}"),
    });
    let (protocols, ranges) = (or_any(rule.protocols.clone()), or_any(ranges.collect()));
    let pairs =
        protocols.iter().flat_map(|protocol| ranges.iter().map(move |ports| (protocol, ports)));
    Ok(pairs
        .map(|(protocol, ports)| format!("{action}:egress@{target}:{protocol}:{ports}"))
        .collect())
}

fn target(destination: &Destination) -> Result<String> {
    Ok(match destination {
        Destination::Any => "any".to_owned(),
        Destination::Cidr(network) if network.contains(':') => format!("[{network}]"),
        Destination::Cidr(network) => network.clone(),
        Destination::Domain(name) => format!("domain={name}"),
        Destination::DomainSuffix(name) => format!("suffix={name}"),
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

fn unknown(what: &str) -> Error {
    let refusal = format!(
        "the policy that msb reports has {what} that this release cannot copy; upgrade Sandkeep"
    );
    Error::new(ErrorKind::Unsupported, refusal)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn copy(policy: Value) -> Result<(Probe, bool)> {
        copy_policy(&serde_json::from_value(json!({ "enabled": true, "policy": policy })).unwrap())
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
        assert_eq!(copy(denying(to("orbit"))).unwrap_err().kind(), ErrorKind::Unsupported);
    }
}
