//! What a sandbox may reach.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::num::NonZeroU16;
use std::ops::RangeInclusive;
use std::str::FromStr;

use nom::branch::alt;
use nom::bytes::complete::is_not;
use nom::character::complete::char;
use nom::combinator::opt;
use nom::sequence::{delimited, preceded};
use serde::{Deserialize, Serialize};

use crate::Alias;
use crate::error::{SpecError, invalid, parse_all};
use crate::names::checked_text;
use crate::port::{Protocol, port_number, protocol_suffix};

/// The networks that are not the internet's, each as an address and a prefix length.
///
/// The ranges for documentation are not among them. Teredo and 6to4 are, for they carry an IPv4
/// address, which may be a private one.
pub const RESERVED_NETWORKS: [(IpAddr, u8); 15] = {
    const fn v4(first: u8, second: u8, prefix: u8) -> (IpAddr, u8) {
        (IpAddr::V4(Ipv4Addr::new(first, second, 0, 0)), prefix)
    }
    const fn v6(first: u16, prefix: u8) -> (IpAddr, u8) {
        (IpAddr::V6(Ipv6Addr::new(first, 0, 0, 0, 0, 0, 0, 0)), prefix)
    }
    [
        v4(0, 0, 8),
        v4(10, 0, 8),
        v4(100, 64, 10),
        v4(127, 0, 8),
        v4(169, 254, 16),
        v4(172, 16, 12),
        v4(192, 0, 24),
        v4(192, 168, 16),
        v4(198, 18, 15),
        v4(224, 0, 3),
        v6(0, 3),
        v6(0x2001, 32),
        v6(0x2002, 16),
        v6(0x4000, 2),
        v6(0x8000, 1),
    ]
};

/// The egress policy. Published ports stay reachable under each.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum NetworkPolicy {
    /// The backend's own default, which reaches the internet.
    #[default]
    Default,
    /// The internet, but not the host, or any private or link-local address.
    Public,
    /// Nothing.
    None,
    /// These targets and nothing else.
    Allow(Vec<AllowRule>),
}

impl NetworkPolicy {
    /// The allowed targets; empty unless this is an allowlist.
    pub fn rules(&self) -> &[AllowRule] {
        match self {
            Self::Allow(rules) => rules,
            Self::Default | Self::Public | Self::None => &[],
        }
    }

    /// Whether it reaches the internet at large, which no allowed target can be added to.
    pub fn reaches_internet(&self) -> bool {
        matches!(self, Self::Default | Self::Public)
    }

    /// `default`, `public`, `none` or `allowlist`.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Default => "default",
            Self::Public => "public",
            Self::None => "none",
            Self::Allow(_) => "allowlist",
        }
    }

    /// The policy called `default`, `public` or `none`.
    pub fn named(name: &str) -> Option<Self> {
        [Self::Default, Self::Public, Self::None].into_iter().find(|policy| policy.name() == name)
    }

    /// What a chosen policy and allowed targets add up to, or `None` if neither was given.
    pub fn resolve(chosen: Option<Self>, allow: &[AllowRule]) -> Result<Option<Self>, SpecError> {
        if allow.is_empty() {
            return Ok(chosen);
        }
        let chosen = chosen.unwrap_or(Self::None);
        let allowlist = Self::Allow([chosen.rules(), allow].concat());
        chosen.check_beside(&allowlist).map(|()| Some(allowlist))
    }

    /// Refuses to put an allowlist together with a policy that reaches the internet.
    pub fn check_beside(&self, other: &Self) -> Result<(), SpecError> {
        match (self, other) {
            (Self::Allow(_), wide) | (wide, Self::Allow(_)) if wide.reaches_internet() => {
                Err(SpecError::Conflict(format!(
                    "an allowed target denies all else, so it conflicts with the network policy {}; choose one",
                    wide.name()
                )))
            }
            _ => Ok(()),
        }
    }
}

checked_text!(
    /// A DNS name in ASCII.
    Domain,
    "domain",
    "use a name such as example.com; write other scripts in punycode",
    |text| {
        let is_label = |label: &str| {
            label.len() <= 63
                && label.starts_with(|c: char| c.is_ascii_alphanumeric())
                && label.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'-')
        };
        // A mistyped address, such as 10.0.0.256, must not pass as a name.
        let ends_in_a_word = text.rsplit('.').next().is_some_and(|last| last.parse::<u64>().is_err());
        text.len() <= 253 && text.split('.').all(is_label) && ends_in_a_word
    }
);

/// Where an [`AllowRule`] leads.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Target {
    /// `host`: the machine that runs the sandbox.
    Host,
    /// One address.
    Address(IpAddr),
    /// A network, as an address and a prefix length.
    Cidr(IpAddr, u8),
    /// One name.
    Domain(Domain),
    /// `*.example.com`: a name and all below it.
    Suffix(Domain),
}

impl Target {
    fn parse(text: &str) -> Option<Self> {
        if let Some((address, prefix)) = text.split_once('/') {
            let (address, prefix): (IpAddr, u8) = (address.parse().ok()?, prefix.parse().ok()?);
            let bits = if address.is_ipv4() { 32 } else { 128 };
            (prefix <= bits).then_some(Self::Cidr(address, prefix))
        } else if let Ok(address) = text.parse() {
            Some(Self::Address(address))
        } else if let Some(suffix) = text.strip_prefix("*.") {
            suffix.parse().ok().map(Self::Suffix)
        } else if text == "host" {
            Some(Self::Host)
        } else {
            text.parse().ok().map(Self::Domain)
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Host => f.write_str("host"),
            Self::Address(IpAddr::V6(address)) => write!(f, "[{address}]"),
            Self::Address(address) => write!(f, "{address}"),
            Self::Cidr(IpAddr::V6(address), prefix) => write!(f, "[{address}/{prefix}]"),
            Self::Cidr(address, prefix) => write!(f, "{address}/{prefix}"),
            Self::Domain(name) => write!(f, "{name}"),
            Self::Suffix(name) => write!(f, "*.{name}"),
        }
    }
}

/// One entry of an allowlist: `TARGET:PORT[-PORT][/udp]`, with IPv6 in brackets.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct AllowRule {
    target: Target,
    ports: RangeInclusive<NonZeroU16>,
    protocol: Protocol,
}

impl AllowRule {
    /// Where the guest may go.
    pub fn target(&self) -> &Target {
        &self.target
    }

    /// The ports that it may use there.
    pub fn ports(&self) -> RangeInclusive<u16> {
        self.ports.start().get()..=self.ports.end().get()
    }

    /// The protocol that it may use.
    pub fn protocol(&self) -> Protocol {
        self.protocol
    }
}

impl FromStr for AllowRule {
    type Err = SpecError;

    fn from_str(text: &str) -> Result<Self, SpecError> {
        let target = alt((delimited(char('['), is_not("]"), char(']')), is_not(":")));
        let grammar = (
            target,
            preceded(char(':'), port_number),
            opt(preceded(char('-'), port_number)),
            protocol_suffix,
        );
        parse_all(text, grammar)
            .and_then(|(target, first, last, protocol)| {
                let ports = first..=last.unwrap_or(first);
                (!ports.is_empty()).then_some(Self {
                    target: Target::parse(target)?,
                    ports,
                    protocol,
                })
            })
            .ok_or_else(|| {
                let expected = "use an address, CIDR, domain or `host` with a port, such as \
                                example.com:443, 10.0.0.0/8:53/udp or [2001:db8::1]:80";
                invalid("allowed target", text, expected)
            })
    }
}

impl fmt::Display for AllowRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.target, self.ports.start())?;
        if self.ports.end() != self.ports.start() {
            write!(f, "-{}", self.ports.end())?;
        }
        write!(f, "/{}", self.protocol)
    }
}

/// A line for the guest's `/etc/hosts`: `NAME:ADDRESS` or `NAME:host-gateway`, or the same with `=`.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct ExtraHost {
    /// The name.
    pub name: Alias,
    /// Its address, or `None` for the host's own on the sandbox's network.
    pub address: Option<IpAddr>,
}

const HOST_GATEWAY: &str = "host-gateway";

impl FromStr for ExtraHost {
    type Err = SpecError;

    fn from_str(text: &str) -> Result<Self, SpecError> {
        let refusal = || invalid("extra host", text, "use NAME:ADDRESS or NAME:host-gateway");
        let (name, address) = text.split_once([':', '=']).ok_or_else(refusal)?;
        let bare = address.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
        let address = match address {
            HOST_GATEWAY => None,
            _ => Some(bare.unwrap_or(address).parse().map_err(|_| refusal())?),
        };
        Ok(Self { name: name.parse().map_err(|_| refusal())?, address })
    }
}

impl fmt::Display for ExtraHost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.address {
            Some(address) => write!(f, "{}:{address}", self.name),
            None => write!(f, "{}:{HOST_GATEWAY}", self.name),
        }
    }
}
