#![doc = include_str!("../README.md")]

mod bundle;
mod guest;
mod orchestrator;
mod provider;
pub mod relay;
mod script;
mod session;

pub use bundle::{Bundle, Source};
pub use orchestrator::Orchestrator;
pub use provider::{Finished, Pipe, Provider, Provision, Request, Runtime};
pub use sandbox_backend::{Error, ErrorKind, Result, async_trait};
pub use script::{Run, Script};
pub use session::Session;
