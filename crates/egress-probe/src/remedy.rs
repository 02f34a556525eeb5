//! What to do about a leg that was not as wanted.

use std::fmt;

/// A way to close a leak or to settle a doubt. It displays as a sentence.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Remedy {
    /// Give the sandbox a policy that denies more.
    TightenPolicy,
    /// Drop the network's traffic to the host.
    CloseHost {
        /// Whether the leak was over IPv6.
        ipv6: bool,
    },
    /// Drop the network's traffic to the outside.
    CloseOutside {
        /// Whether the leak was over IPv6.
        ipv6: bool,
    },
    /// Stop lookups from leaving the network.
    CloseLookups,
    /// Let this allowed target through.
    LetThrough(String),
    /// Bring this allowed target up.
    BringUp(String),
    /// Replace this target, which the host cannot reach.
    ReplaceTarget(String),
    /// Name a target for this address family.
    NameTarget(String),
    /// Use a target that answers, in place of this one.
    UseAnsweringTarget(String),
    /// Use a target on a port that the backend does not intercept.
    UseAnotherPort,
    /// Use a bridge network on which the host has an address.
    UseBridge,
    /// Let the listener on the host start, or give it more time.
    FixListener,
    /// Give the probe an image that works.
    FixImage,
    /// Check this target again.
    CheckAgain(String),
}

impl fmt::Display for Remedy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tool = |ipv6| if ipv6 { "ip6tables" } else { "iptables" };
        match self {
            Self::TightenPolicy => {
                f.write_str("start the sandbox with no network, or allow only what it needs")
            }
            Self::CloseHost { ipv6 } => write!(
                f,
                "drop the network's traffic to the host in the INPUT chain of {}",
                tool(*ipv6)
            ),
            Self::CloseOutside { ipv6 } => write!(
                f,
                "drop the network's traffic to the outside in the DOCKER-USER chain of {}",
                tool(*ipv6)
            ),
            Self::CloseLookups => f.write_str(
                "lookups leave the network: close port 53 with the rest of its traffic, and if \
                 Docker's resolver still forwards them from the host, use an internal network on \
                 Docker 26 or later",
            ),
            Self::LetThrough(target) => write!(
                f,
                "{target} is meant to be reachable: let it through in the policy or firewall"
            ),
            Self::BringUp(target) => {
                write!(f, "the host cannot reach {target} either: bring it up, and check again")
            }
            Self::ReplaceTarget(target) => {
                write!(f, "replace {target} with something that the host can reach")
            }
            Self::NameTarget(family) => write!(f, "name a target for {family}"),
            Self::UseAnsweringTarget(target) => {
                write!(f, "{target} must answer HTTP or TLS, or speak first, to be checked on msb")
            }
            Self::UseAnotherPort => {
                f.write_str("use a target on another port, and a DNS name to check lookups")
            }
            Self::UseBridge => f.write_str("use a bridge network on which the host has an address"),
            Self::FixListener => {
                f.write_str("let a container on the host's network listen, or allow it more time")
            }
            Self::FixImage => f.write_str(
                "give the probe a busybox image that the backend has or can pull, and check again",
            ),
            Self::CheckAgain(target) => {
                write!(f, "check again, and if {target} stays unclear, use another target")
            }
        }
    }
}
