//! The network policy that `inspect` reports.

use serde::{Deserialize, Deserializer};
use serde_json::Value;

/// What a sandbox may reach, and what may reach it.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub struct Policy {
    /// The fate of outgoing traffic that no rule matches.
    pub default_egress: Action,
    /// The fate of incoming traffic that no rule matches.
    pub default_ingress: Action,
    /// The rules. The first that matches wins.
    pub rules: Vec<Rule>,
}

/// One rule of a policy.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub struct Rule {
    /// The fate of the traffic that it matches.
    pub action: Action,
    /// The direction that it matches.
    pub direction: Direction,
    /// The peers that it matches.
    pub destination: Destination,
    /// The protocols that it matches, such as `tcp`. Empty means all.
    #[serde(default)]
    pub protocols: Vec<String>,
    /// The ports that it matches. Empty means all.
    #[serde(default)]
    pub ports: Vec<PortRange>,
}

/// What becomes of traffic.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Action {
    /// It passes.
    Allow,
    /// It is refused.
    Deny,
    /// An action that a later msb added. Do not take it for a denial.
    #[serde(other)]
    Unknown,
}

/// The direction of traffic, as the guest sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Direction {
    /// Outgoing.
    Egress,
    /// Incoming.
    Ingress,
    /// Both.
    Any,
    /// A direction that a later msb added.
    #[serde(other)]
    Unknown,
}

/// The peers that a rule matches.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Destination {
    /// All.
    Any,
    /// An address range, such as `203.0.113.2/32`.
    Cidr(String),
    /// One name.
    Domain(String),
    /// A name and those under it.
    DomainSuffix(String),
    /// One of msb's groups, such as `public` or `host`.
    Group(String),
    /// A form that a later msb added, as JSON.
    Unknown(String),
}

impl<'de> Deserialize<'de> for Destination {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = Value::deserialize(deserializer)?;
        let text = |key| value.get(key).and_then(Value::as_str).map(str::to_owned);
        Ok((value == "any")
            .then_some(Self::Any)
            .or_else(|| text("cidr").map(Self::Cidr))
            .or_else(|| text("domain").map(Self::Domain))
            .or_else(|| text("domain_suffix").map(Self::DomainSuffix))
            .or_else(|| text("group").map(Self::Group))
            .unwrap_or_else(|| Self::Unknown(value.to_string())))
    }
}

/// A range of ports, with both ends included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub struct PortRange {
    /// The lowest port.
    pub start: u16,
    /// The highest port.
    pub end: u16,
}
