//! The network policy as flags that `create` and `restore` both take.

use sandbox_spec::{AllowRule, Config, NetworkPolicy, Target};

use crate::Invocation;

pub(crate) fn policy(call: Invocation, config: &Config) -> Invocation {
    if config.policy == NetworkPolicy::Default {
        return call;
    }
    // `restore` can only deny both directions, which would close the published ports.
    let ingress = (!config.ports.is_empty()).then(|| "allow:ingress@any".to_owned());
    call.flag("net-default", "deny")
        .flags("net-rule", config.policy.rules().iter().map(rule).chain(ingress))
}

fn rule(rule: &AllowRule) -> String {
    let target = match rule.target() {
        // Without the prefix, a host named `public` or `any` would be one of msb's groups.
        Target::Domain(name) => format!("domain={name}"),
        Target::Suffix(name) => format!("suffix={name}"),
        other => other.to_string(),
    };
    let ports = match rule.ports().into_inner() {
        (first, last) if first == last => first.to_string(),
        (first, last) => format!("{first}-{last}"),
    };
    format!("allow:egress@{target}:{}:{ports}", rule.protocol())
}
