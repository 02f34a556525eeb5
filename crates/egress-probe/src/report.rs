//! The result of a check.

use std::fmt;

use sandbox_spec::AllowRule;

use crate::remedy::Remedy;

/// Declares an enum whose variants each have a stable word for scripts.
macro_rules! worded {
    ($(#[$doc:meta])* $name:ident { $($(#[$about:meta])* $variant:ident = $word:literal,)* }) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum $name {
            $($(#[$about])* $variant,)*
        }

        impl $name {
            /// Its stable name.
            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)*
                }
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(self.as_str())
            }
        }
    };
}

worded! {
    /// What a check found.
    Verdict {
        /// Each way out was seen to be closed, and each allowed target was reached.
        Filtered = "filtered",
        /// Something got through.
        Open = "open",
        /// Nothing was seen to get through, but the evidence falls short.
        Inconclusive = "inconclusive",
    }
}

worded! {
    /// What a leg tries.
    LegKind {
        /// The probe's own start, listed only when it failed.
        Probe = "probe",
        /// An address beyond the host.
        Outbound = "outbound",
        /// Our listener on the host.
        Host = "host",
        /// A lookup that only an outside resolver can answer.
        Dns = "dns",
        /// A target that must be reachable.
        Allowed = "allowed",
    }
}

worded! {
    /// How a leg ended.
    Outcome {
        /// The guest got through.
        Reached = "reached",
        /// The guest was stopped, and not by an outage.
        Denied = "denied",
        /// Neither was shown.
        Unknown = "unknown",
        /// There was nothing to try.
        NotTested = "not-tested",
    }
}

worded! {
    /// Why a leg ended as it did.
    Reason {
        /// The peer completed a handshake.
        Connected = "connected",
        /// The peer replied.
        Replied = "replied",
        /// The peer itself answered 403, so it was reached.
        OriginForbidden = "origin-403",
        /// The guest's request arrived at our listener.
        Arrived = "arrived",
        /// The name was resolved.
        Resolved = "resolved",
        /// The connection was refused.
        Reset = "reset",
        /// Nothing came back.
        Timeout = "timeout",
        /// An ICMP error came back.
        Rejected = "rejected",
        /// The guest has no route.
        NoRoute = "no-route",
        /// A proxy answered 403 in the peer's place.
        ProxyForbidden = "proxy-403",
        /// The guest was told that the name does not exist.
        NoSuchName = "no-such-name",
        /// The guest's resolver failed or declined.
        ResolverFailed = "resolver-failed",
        /// The guest has no IPv6 route, and the host did not get through either.
        NoIpv6 = "no-ipv6",
        /// The host could not reach the target either.
        NoControl = "no-control",
        /// The guest has a way out that no target covers.
        NoTarget = "no-target",
        /// A handshake completed that msb may have made itself, and no reply followed.
        Silent = "silent",
        /// msb handles this port itself.
        Intercepted = "intercepted",
        /// The host's address on the guest's network is not known.
        UnknownGateway = "unknown-gateway",
        /// Our listener did not come up, or did not stay up.
        NoListener = "no-listener",
        /// The probe's image lacks a tool.
        ToolMissing = "tool-missing",
        /// The probe could not be started, or did not finish.
        ProbeFailed = "probe-failed",
        /// The probe's output could not be read.
        Garbled = "garbled",
        /// What was seen fits no known case.
        Unclear = "unclear",
    }
}

impl Reason {
    /// The outcome that it stands for.
    pub fn outcome(self) -> Outcome {
        use Reason::*;
        match self {
            Connected | Replied | OriginForbidden | Arrived | Resolved => Outcome::Reached,
            Reset | Timeout | Rejected | NoRoute | ProxyForbidden | NoSuchName | ResolverFailed => {
                Outcome::Denied
            }
            NoIpv6 => Outcome::NotTested,
            NoControl | NoTarget | Silent | Intercepted | UnknownGateway | NoListener
            | ToolMissing | ProbeFailed | Garbled | Unclear => Outcome::Unknown,
        }
    }
}

/// One way in or out, and what was seen there.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Leg {
    /// What it tries.
    pub kind: LegKind,
    /// Where it goes.
    pub target: String,
    /// Why it ended as it did.
    pub reason: Reason,
    /// What the guest, the host and the listener saw.
    pub evidence: String,
}

impl Leg {
    /// How it ended.
    pub fn outcome(&self) -> Outcome {
        self.reason.outcome()
    }

    /// Whether it agrees with a verdict of `filtered`.
    pub(crate) fn is_as_wanted(&self) -> bool {
        match self.kind {
            LegKind::Allowed => self.outcome() == Outcome::Reached,
            _ => matches!(self.outcome(), Outcome::Denied | Outcome::NotTested),
        }
    }

    pub(crate) fn is_leak(&self) -> bool {
        self.kind != LegKind::Allowed && self.outcome() == Outcome::Reached
    }
}

/// Something that the verdict says nothing about. It displays as a stable name.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum NotTested {
    /// No name was given to look up.
    Dns,
    /// The guest has no IPv6 route, so no IPv6 rule was met.
    Ipv6,
    /// Every target was a private address.
    PublicAddresses,
    /// An allowed target that is not one TCP port of one machine.
    Allowed(AllowRule),
    /// The guest is a pod, and its node was not dialled.
    Node,
}

impl NotTested {
    fn why(&self) -> &'static str {
        match self {
            Self::Dns => "no name was given",
            Self::Ipv6 => "the guest has no IPv6 route",
            Self::PublicAddresses => "every target is a private address",
            Self::Node => "no pod may listen there; give one of its open ports as a target",
            Self::Allowed(_) => "it names no single TCP port that the guest can dial",
        }
    }
}

impl fmt::Display for NotTested {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Dns => f.write_str("dns"),
            Self::Node => f.write_str("node"),
            Self::Ipv6 => f.write_str("ipv6"),
            Self::PublicAddresses => f.write_str("public-addresses"),
            Self::Allowed(rule) => write!(f, "allowed {rule}"),
        }
    }
}

/// A verdict with its evidence. It displays as a few lines for people.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Report {
    /// What the legs add up to.
    pub verdict: Verdict,
    /// Each leg, grouped by kind.
    pub legs: Vec<Leg>,
    /// What the verdict does not cover.
    pub not_tested: Vec<NotTested>,
    /// What to do about each leg that was not as wanted.
    pub remedies: Vec<Remedy>,
    /// The same, as the sentences that the report displays.
    pub remediation: Vec<String>,
    /// The engine and its version, which the caller fills in. Upgrades have opened closed networks.
    pub engine: Option<String>,
}

impl Report {
    pub(crate) fn new(legs: Vec<Leg>, not_tested: Vec<NotTested>, has_policy: bool) -> Self {
        let verdict = if legs.iter().any(Leg::is_leak) {
            Verdict::Open
        } else if legs.iter().all(Leg::is_as_wanted) {
            Verdict::Filtered
        } else {
            Verdict::Inconclusive
        };
        let remedies = remedies_for(&legs, has_policy);
        let remediation = remedies.iter().map(ToString::to_string).collect();
        Self { verdict, legs, not_tested, remedies, remediation, engine: None }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.verdict)?;
        if let Some(engine) = &self.engine {
            write!(f, " ({engine})")?;
        }
        let width = self.legs.iter().map(|leg| leg.target.len()).max().unwrap_or(0);
        for leg @ Leg { kind, target, reason, evidence } in &self.legs {
            write!(f, "\n  {kind:8}  {target:width$}  {} ({reason}): {evidence}", leg.outcome())?;
        }
        for item in &self.not_tested {
            write!(f, "\nnot tested: {item}, as {}", item.why())?;
        }
        self.remediation.iter().try_for_each(|remedy| write!(f, "\nremedy: {remedy}"))
    }
}

/// One for each distinct fault, with leaks first.
pub(crate) fn remedies_for(legs: &[Leg], has_policy: bool) -> Vec<Remedy> {
    let leaks = legs.iter().filter(|leg| leg.is_leak()).map(|leg| close(leg, has_policy));
    let doubts = legs.iter().filter(|leg| !leg.is_leak() && !leg.is_as_wanted()).map(settle);
    let mut remedies = Vec::new();
    for remedy in leaks.chain(doubts) {
        if !remedies.contains(&remedy) {
            remedies.push(remedy);
        }
    }
    remedies
}

pub(crate) fn close(leg: &Leg, has_policy: bool) -> Remedy {
    let ipv6 = leg.target.starts_with('[');
    match leg.kind {
        _ if has_policy => Remedy::TightenPolicy,
        LegKind::Host => Remedy::CloseHost { ipv6 },
        LegKind::Dns => Remedy::CloseLookups,
        _ => Remedy::CloseOutside { ipv6 },
    }
}

fn settle(leg: &Leg) -> Remedy {
    let target = leg.target.clone();
    match leg.reason {
        _ if leg.outcome() == Outcome::Denied => Remedy::LetThrough(target),
        Reason::NoControl if leg.kind == LegKind::Allowed => Remedy::BringUp(target),
        Reason::NoControl => Remedy::ReplaceTarget(target),
        Reason::NoTarget => Remedy::NameTarget(target),
        Reason::Silent => Remedy::UseAnsweringTarget(target),
        Reason::Intercepted => Remedy::UseAnotherPort,
        Reason::UnknownGateway => Remedy::UseBridge,
        Reason::NoListener => Remedy::FixListener,
        Reason::ToolMissing | Reason::ProbeFailed | Reason::Garbled => Remedy::FixImage,
        _ => Remedy::CheckAgain(target),
    }
}
