//! The crate's tests, which need no network.

mod firewall;
mod gaps;
mod requests;
mod scene;
mod settings;
mod verdicts;
