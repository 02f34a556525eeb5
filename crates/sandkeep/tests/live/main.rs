//! The command line on the real backends. Each step is a process of its own.

mod docker;
mod journeys;
mod msb;
#[path = "../support/mod.rs"]
mod support;
