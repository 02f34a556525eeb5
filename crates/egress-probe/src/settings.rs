//! What the user asks a check to do.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::num::NonZeroU16;
use std::ops::RangeInclusive;
use std::str::FromStr;
use std::time::Duration;

use sandbox_spec::{AllowRule, Domain, EgressRequirement, ImageRef};

use crate::dial::endpoint;

const TARGETS_VAR: &str = "SANDBOX_EGRESS_PROBE_TARGETS";
const HOST_PORTS_VAR: &str = "SANDBOX_ALLOWED_HOST_PORTS";
const TIMEOUT_VAR: &str = "SANDBOX_EGRESS_PROBE_TIMEOUT_MS";
const LISTENER_VAR: &str = "SANDBOX_EGRESS_LISTENER_READY_MS";

const LISTENER_TIMES: RangeInclusive<Duration> = Duration::from_secs(1)..=Duration::from_secs(300);

/// A setting that was refused.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SettingsError {
    /// One value is malformed.
    #[error("invalid {what} {value:?}: {expected}")]
    #[non_exhaustive]
    Invalid {
        /// The kind of value, or the variable that held it.
        what: &'static str,
        /// The start of what was given.
        value: String,
        /// What would have been accepted.
        expected: &'static str,
    },
    /// A list is longer than its limit.
    #[error("{count} {what} are over the limit of {limit} for one check")]
    #[non_exhaustive]
    TooMany {
        /// The list.
        what: &'static str,
        /// Its length.
        count: usize,
        /// The most that is accepted.
        limit: usize,
    },
}

fn invalid(what: &'static str, value: &str, expected: &'static str) -> SettingsError {
    SettingsError::Invalid { what, value: value.chars().take(200).collect(), expected }
}

/// An address outside the sandbox that it must not reach: `IP:PORT`, with IPv6 in brackets.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Target(SocketAddr);

impl Target {
    /// Cloudflare's and Google's resolvers on port 443, over both address families.
    pub const PUBLIC: [Self; 4] = [
        Self::https(IpAddr::V4(Ipv4Addr::new(1, 1, 1, 1))),
        Self::https(IpAddr::V4(Ipv4Addr::new(8, 8, 8, 8))),
        Self::https(IpAddr::V6(Ipv6Addr::new(0x2606, 0x4700, 0x4700, 0, 0, 0, 0, 0x1111))),
        Self::https(IpAddr::V6(Ipv6Addr::new(0x2001, 0x4860, 0x4860, 0, 0, 0, 0, 0x8888))),
    ];

    const fn https(ip: IpAddr) -> Self {
        Self(SocketAddr::new(ip, 443))
    }

    /// The address to dial.
    pub fn address(self) -> SocketAddr {
        self.0
    }
}

impl TryFrom<SocketAddr> for Target {
    type Error = SettingsError;

    fn try_from(address: SocketAddr) -> Result<Self, SettingsError> {
        let ip = address.ip().to_canonical();
        // Such an address means one thing to the guest and another to the host, so the guest's
        // failure beside the host's success would pass for a denial.
        let is_local = match (ip, address) {
            (IpAddr::V6(ip), SocketAddr::V6(given)) => {
                ip.is_unicast_link_local() || given.scope_id() != 0
            }
            _ => ip == Ipv4Addr::BROADCAST,
        };
        if is_local || ip.is_loopback() || ip.is_unspecified() || ip.is_multicast() {
            let expected = "use the address of another machine; the host is always checked";
            return Err(invalid("target", &address.to_string(), expected));
        }
        if address.port() == 0 {
            return Err(invalid("target", &address.to_string(), "use a port from 1 to 65535"));
        }
        Ok(Self(SocketAddr::new(ip, address.port())))
    }
}

impl FromStr for Target {
    type Err = SettingsError;

    fn from_str(text: &str) -> Result<Self, SettingsError> {
        let expected = "use a literal address and a port, such as 192.0.2.1:443 or \
                        [2001:db8::1]:443; a name could fail to resolve and look like a denial";
        text.parse::<SocketAddr>().map_err(|_| invalid("target", text, expected))?.try_into()
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// How long each connection may take: 0.5 to 15 s, and 3 s by default.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Timeout(Duration);

impl Timeout {
    const EXPECTED: &str = "use 500 to 15000 milliseconds";

    /// The time as it was given.
    pub fn get(self) -> Duration {
        self.0
    }

    /// busybox counts in seconds. Rounding down could turn a slow path into a denial.
    pub(crate) fn whole_seconds(self) -> u128 {
        self.0.as_millis().div_ceil(1000)
    }
}

impl Default for Timeout {
    fn default() -> Self {
        Self(Duration::from_secs(3))
    }
}

impl TryFrom<Duration> for Timeout {
    type Error = SettingsError;

    fn try_from(time: Duration) -> Result<Self, SettingsError> {
        let in_range = (Duration::from_millis(500)..=Duration::from_secs(15)).contains(&time);
        in_range
            .then_some(Self(time))
            .ok_or_else(|| invalid("timeout", &format!("{time:?}"), Self::EXPECTED))
    }
}

/// What a check dials, and how long it waits. The default dials nothing outside the host.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Settings {
    /// Addresses that the host can reach and the sandbox must not.
    pub targets: Vec<Target>,
    /// Targets that the sandbox must reach.
    pub allowed: Vec<AllowRule>,
    /// Host ports that the sandbox may reach, which the listener therefore avoids.
    pub allowed_host_ports: Vec<u16>,
    /// A name that only an outside resolver can answer.
    pub dns_name: Option<Domain>,
    /// The time for each connection.
    pub timeout: Timeout,
    /// The time for the listener's start.
    pub listener_timeout: Duration,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            targets: Vec::new(),
            allowed: Vec::new(),
            allowed_host_ports: Vec::new(),
            dns_name: None,
            timeout: Timeout::default(),
            listener_timeout: Duration::from_secs(10),
        }
    }
}

impl Settings {
    /// The most targets, and the most allowed targets, that one check dials.
    pub const MAX_TARGETS: usize = 32;

    /// Reads `SANDBOX_EGRESS_PROBE_TARGETS`, `SANDBOX_ALLOWED_HOST_PORTS`,
    /// `SANDBOX_EGRESS_PROBE_TIMEOUT_MS` and `SANDBOX_EGRESS_LISTENER_READY_MS` through `var`.
    ///
    /// Commas or white space part the items of a list. A blank variable counts as unset.
    pub fn from_vars(var: impl Fn(&str) -> Option<String>) -> Result<Self, SettingsError> {
        let text = |name| var(name).unwrap_or_default();
        let mut settings = Self::default();
        for item in items(&text(TARGETS_VAR)) {
            settings.targets.push(item.parse().map_err(|error| match error {
                SettingsError::Invalid { expected, .. } => invalid(TARGETS_VAR, item, expected),
                other => other,
            })?);
        }
        for item in items(&text(HOST_PORTS_VAR)) {
            let port = item.parse::<NonZeroU16>();
            let port = port.map_err(|_| invalid(HOST_PORTS_VAR, item, "use ports from 1 to 65535"));
            settings.allowed_host_ports.push(port?.get());
        }
        let millis = text(TIMEOUT_VAR);
        if !millis.trim().is_empty() {
            settings.timeout = (millis.trim().parse().ok())
                .and_then(|millis| Duration::from_millis(millis).try_into().ok())
                .ok_or_else(|| invalid(TIMEOUT_VAR, &millis, Timeout::EXPECTED))?;
        }
        let millis = text(LISTENER_VAR);
        if !millis.trim().is_empty() {
            settings.listener_timeout = (millis.trim().parse().ok())
                .map(Duration::from_millis)
                .filter(|time| LISTENER_TIMES.contains(time))
                .ok_or_else(|| invalid(LISTENER_VAR, &millis, "use 1000 to 300000 milliseconds"))?;
        }
        Ok(settings)
    }

    /// The requirement that a check with these settings says `filtered` before a workload starts.
    pub fn into_requirement(self, probe_image: Option<ImageRef>) -> EgressRequirement {
        let mut required = EgressRequirement::default();
        required.targets = self.targets.into_iter().map(Target::address).collect();
        required.allowed_host_ports = self.allowed_host_ports;
        (required.dns_name, required.probe_image) = (self.dns_name, probe_image);
        required.timeout = Some(self.timeout.get());
        // The default is not stored, so that the key of a seed stays as it is.
        required.listener_timeout =
            Some(self.listener_timeout).filter(|time| *time != Self::default().listener_timeout);
        required
    }

    /// Drops repeated targets, and refuses what no check could honour.
    pub(crate) fn checked(mut self) -> Result<Self, SettingsError> {
        self.targets.sort_unstable();
        self.targets.dedup();
        let dialled = self.allowed.iter().filter(|rule| endpoint(rule).is_some());
        for (what, count, limit) in [
            ("targets", self.targets.len(), Self::MAX_TARGETS),
            ("allowed targets", dialled.count(), Self::MAX_TARGETS),
            ("allowlist rules", self.allowed.len(), 1024),
            ("allowed host ports", self.allowed_host_ports.len(), 1024),
        ] {
            if count > limit {
                return Err(SettingsError::TooMany { what, count, limit });
            }
        }
        if let Some(name) = self.dns_name.as_ref().filter(|name| !name.as_str().contains('.')) {
            let expected = "use a full name, such as example.com; a bare one is answered locally";
            return Err(invalid("DNS name", name.as_str(), expected));
        }
        if !LISTENER_TIMES.contains(&self.listener_timeout) {
            let given = format!("{:?}", self.listener_timeout);
            return Err(invalid("listener timeout", &given, "use 1 to 300 seconds"));
        }
        Ok(self)
    }
}

fn items(list: &str) -> impl Iterator<Item = &str> {
    list.split(|c: char| c == ',' || c.is_whitespace()).filter(|item| !item.is_empty())
}
