//! Published ports.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::num::NonZeroU16;
use std::str::FromStr;

use nom::branch::alt;
use nom::bytes::complete::{is_not, tag};
use nom::character::complete::{char, u16};
use nom::combinator::{opt, success, value};
use nom::sequence::{delimited, preceded, terminated};
use nom::{IResult, Parser};

use crate::error::{SpecError, invalid, parse_all};

/// A transport protocol.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Protocol {
    /// TCP.
    Tcp,
    /// UDP.
    Udp,
}

impl fmt::Display for Protocol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Tcp => "tcp",
            Self::Udp => "udp",
        })
    }
}

/// A guest port that the host can reach: `[[BIND:]HOST:]GUEST[/tcp|/udp]`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Port {
    /// The host address to listen on: 127.0.0.1 unless another was asked for.
    pub bind: IpAddr,
    /// The host port, or `None` for any free one.
    pub host: Option<NonZeroU16>,
    /// The port inside the sandbox.
    pub guest: NonZeroU16,
    /// The protocol.
    pub protocol: Protocol,
}

impl Port {
    /// The same mapping on another host port; 0 stands for any free one.
    #[must_use]
    pub fn on_host_port(self, host: u16) -> Self {
        Self { host: NonZeroU16::new(host), ..self }
    }

    /// Reads one mapping, or one for each port of a range, as in `8000-8009` or `90-99:80-89/udp`.
    pub fn parse_range(text: &str) -> Result<Vec<Self>, SpecError> {
        if !text.contains('-') {
            return text.parse().map(|port| vec![port]);
        }
        let range =
            || (port_number, preceded(char('-'), port_number)).map(|(a, b)| a.get()..=b.get());
        let host_side = alt((
            (terminated(address, char(':')), terminated(opt(range()), char(':'))),
            (success(IpAddr::V4(Ipv4Addr::LOCALHOST)), opt(terminated(range(), char(':')))),
        ));
        let refusal = || {
            let expected =
                "use [[ADDRESS:]FIRST-LAST:]FIRST-LAST[/udp], with rising ranges of one length";
            invalid("port range", text, expected)
        };
        let ((bind, mut hosts), guests, protocol) =
            parse_all(text, (host_side, range(), protocol_suffix)).ok_or_else(refusal)?;
        if guests.is_empty() || hosts.as_ref().is_some_and(|hosts| hosts.len() != guests.len()) {
            return Err(refusal());
        }
        let port = |guest| {
            let host = hosts.as_mut().and_then(Iterator::next).and_then(NonZeroU16::new);
            Self { bind, host, guest, protocol }
        };
        Ok(guests.filter_map(NonZeroU16::new).map(port).collect())
    }
}

impl FromStr for Port {
    type Err = SpecError;

    fn from_str(text: &str) -> Result<Self, SpecError> {
        let loopback = success(IpAddr::V4(Ipv4Addr::LOCALHOST));
        let host_side = alt((
            (terminated(address, char(':')), terminated(opt(u16), char(':'))),
            (loopback, opt(terminated(u16, char(':')))),
        ));
        parse_all(text, (host_side, port_number, protocol_suffix))
            .map(|((bind, host), guest, protocol)| Self {
                bind,
                host: host.and_then(NonZeroU16::new),
                guest,
                protocol,
            })
            .ok_or_else(|| {
                invalid("port", text, "use [[ADDRESS:]HOST:]GUEST[/udp] with ports from 1 to 65535")
            })
    }
}

impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let host = self.host.map(|port| port.to_string()).unwrap_or_default();
        match self.bind {
            IpAddr::V4(bind) => write!(f, "{bind}"),
            IpAddr::V6(bind) => write!(f, "[{bind}]"),
        }?;
        write!(f, ":{host}:{}/{}", self.guest, self.protocol)
    }
}

fn address(input: &str) -> IResult<&str, IpAddr> {
    let v6 = delimited(char('['), is_not("]"), char(']')).map_res(Ipv6Addr::from_str);
    let v4 = is_not(":").map_res(Ipv4Addr::from_str);
    alt((v6.map(IpAddr::V6), v4.map(IpAddr::V4))).parse(input)
}

pub(crate) fn port_number(input: &str) -> IResult<&str, NonZeroU16> {
    u16.map_opt(NonZeroU16::new).parse(input)
}

pub(crate) fn protocol_suffix(input: &str) -> IResult<&str, Protocol> {
    alt((value(Protocol::Udp, tag("/udp")), value(Protocol::Tcp, opt(tag("/tcp"))))).parse(input)
}
