#![doc = include_str!("../README.md")]

mod dial;
mod firewall;
mod judge;
mod plan;
mod probe;
mod remedy;
mod report;
mod routes;
mod script;
mod serialize;
mod settings;
mod sighting;
mod transcript;

pub use dial::{Action, Dial};
pub use firewall::{Firewall, FirewallError};
pub use plan::Plan;
pub use probe::{Listener, Platform, Probe};
pub use remedy::Remedy;
pub use report::{Leg, LegKind, NotTested, Outcome, Reason, Report, Verdict};
pub use routes::Routes;
pub use sandbox_spec as spec;
pub use sandbox_spec::{AllowRule, Domain};
pub use script::Gap;
pub use settings::{Settings, SettingsError, Target, Timeout};
pub use sighting::Sighting;
pub use transcript::{Observations, Transcript};
