//! The results of the `egress` commands.

use std::net::IpAddr;

use checkpoint_registry::jiff::Timestamp;
use egress_probe::Report;
use sandbox_spec::AllowRule;

results! {
    /// `egress check`.
    struct EgressChecked {
        backend: String,
        #[serde(flatten)]
        report: Report,
    }

    /// `egress log`, for one lookup or connection.
    struct EgressEvent {
        time: Timestamp,
        kind: &'static str,
        target: String,
        address: Option<IpAddr>,
        port: Option<u16>,
        protocol: Option<String>,
        allowed: bool,
        verdict: &'static str,
    }

    /// `egress allow` and `revoke`: the whole list after the change.
    struct Allowlist {
        allow: Vec<AllowRule>,
    }

    /// `egress rules`.
    struct FirewallScript {
        backend: &'static str,
        script: String,
    }
}
