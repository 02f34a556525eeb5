//! The first half of a check: learn the guest's routes, and start the listener.

use std::net::IpAddr;

use ipnet::IpNet;
use sandbox_spec::Target;

use crate::report::Reason;
use crate::routes::Routes;
use crate::script::{Gap, Script};
use crate::settings::{Settings, SettingsError};

/// A plan compares each route with each address, and may dial each.
const MAX_ROUTES: usize = 256;
const MAX_HOST_ADDRESSES: usize = 4096;

/// What carries the guest's traffic, which decides what counts as evidence.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Platform {
    /// The host's kernel does, so a completed handshake is the peer's.
    Docker,
    /// msb does. It completes handshakes and answers by itself, so only a peer's reply counts.
    ///
    /// For a DNS leg the guest needs `--no-dns-rebind-protection`: otherwise msb can send a query
    /// out and still say that the name does not exist.
    #[non_exhaustive]
    Msb {
        /// Whether the policy lets the guest reach the internet at large, as the default does.
        /// Targets that it happens to deny then do not make it `filtered`.
        allows_public: bool,
    },
    /// Sandkeep's gateway does. It completes handshakes on ports 80 and 443, and the kernel the rest.
    Gateway,
    /// A cluster's network does. No pod may listen on its node, so another pod stands for the host.
    #[non_exhaustive]
    Pod {
        /// Whether the guest is behind Sandkeep's gateway.
        has_gateway: bool,
    },
}

impl Platform {
    /// [`Platform::Msb`], under a policy that does or does not allow the internet at large.
    pub const fn msb(allows_public: bool) -> Self {
        Self::Msb { allows_public }
    }

    /// [`Platform::Pod`], with a gateway or without.
    pub const fn pod(has_gateway: bool) -> Self {
        Self::Pod { has_gateway }
    }
}

/// A listener of ours on the host, known to be listening.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Listener {
    pub(crate) port: u16,
    pub(crate) host_addresses: Vec<IpAddr>,
}

impl Listener {
    /// One that the caller has bound to 127.0.0.1, which is where msb's gateway leads.
    pub fn on_loopback(port: u16) -> Self {
        Self::on_host(port, [])
    }

    /// One that the caller has bound to every address of a Docker engine's host, which has `addresses`.
    ///
    /// The guest's gateway is taken for the host only if it is among them.
    pub fn on_host(port: u16, addresses: impl IntoIterator<Item = IpAddr>) -> Self {
        Self { port, host_addresses: addresses.into_iter().collect() }
    }
}

/// One check, before anything has been seen.
#[derive(Debug, Clone)]
pub struct Probe {
    pub(crate) settings: Settings,
    pub(crate) platform: Platform,
    pub(crate) script: Script,
    nonce: u64,
}

impl Probe {
    /// The `nonce` must be fresh and random: it marks this check's output and connections.
    pub fn new(settings: Settings, platform: Platform, nonce: u64) -> Result<Self, SettingsError> {
        let script = Script { nonce: format!("{nonce:016x}") };
        Ok(Self { settings: settings.checked()?, platform, script, nonce })
    }

    /// The command that lists the guest's routes.
    pub fn survey_command(&self) -> Vec<String> {
        self.script.command("survey", std::iter::empty())
    }

    /// Reads the output of [`survey_command`](Self::survey_command).
    pub fn read_survey(&self, stdout: &[u8]) -> Result<Routes, Gap> {
        let mut routes = Routes::default();
        self.script.read(stdout, |word, line| match word {
            "route4" => routes.add(false, line),
            "route6" => routes.add(true, line),
            _ => None,
        })?;
        if routes.len() > MAX_ROUTES {
            return Err(Gap::over_limit(format_args!("{MAX_ROUTES} routes")));
        }
        Ok(routes)
    }

    /// Ports for the listener to try in turn. The guest is allowed none of them.
    pub fn listener_ports(&self) -> impl Iterator<Item = u16> {
        // Ports that kernels hand out by themselves come last.
        let start = 20_000 + (self.nonce % 10_000) as u16;
        let is_allowed = |port: &u16| {
            let mut rules = self.settings.allowed.iter();
            self.settings.allowed_host_ports.contains(port)
                || rules.any(|rule| *rule.target() == Target::Host && rule.ports().contains(port))
        };
        (1024..=start)
            .rev()
            .chain(start + 1..=u16::MAX)
            .filter(move |port| !is_allowed(port))
            .take(16)
    }

    /// The command that leaves a listener running, for a container on the host's network.
    pub fn listen_command(&self) -> Vec<String> {
        self.script.command("listen", self.listener_ports().map(|port| port.to_string()))
    }

    /// Reads the output of [`listen_command`](Self::listen_command).
    pub fn read_listener(&self, stdout: &[u8]) -> Result<Listener, Gap> {
        let (mut port, mut host_addresses) = (None, Vec::new());
        self.script.read(stdout, |word, rest| {
            match word {
                "listening" => port = Some(rest.parse().ok()?),
                "address" => {
                    let mut words = rest.split(' ').skip_while(|word| !word.starts_with("inet"));
                    // A tunnel's address has no prefix length, and some lines have no address.
                    let address = words.nth(1).unwrap_or_default();
                    let with_prefix = address.parse().map(|network: IpNet| network.addr());
                    host_addresses.extend(with_prefix.ok().or(address.parse().ok()));
                }
                _ => return None,
            }
            Some(())
        })?;
        if host_addresses.len() > MAX_HOST_ADDRESSES {
            return Err(Gap::over_limit(format_args!("{MAX_HOST_ADDRESSES} host addresses")));
        }
        let detail = "no port could be bound".to_owned();
        let port = port.ok_or(Gap { reason: Reason::NoListener, detail })?;
        Ok(Listener { port, host_addresses })
    }
}
