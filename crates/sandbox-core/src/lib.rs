#![doc = include_str!("../README.md")]

pub mod archive;
pub mod backend;
mod background;
pub mod blocking;
mod client;
mod copy;
#[cfg(feature = "docker")]
mod docker;
pub mod egress;
mod error;
mod exec;
mod guest;
pub mod job;
#[cfg(any(doctest, test))]
mod manual;
#[cfg(feature = "msb")]
pub mod msb;
mod network;
mod progress;
mod reaper;
pub mod relay;
mod sandbox;
pub mod session;
pub mod testing;

pub use checkpoint_registry::{Checkpoint, Outcome, RestoreOptions};
pub use client::{BackendStatus, Client, ClientBuilder, Listing, Pruned, Timeouts};
pub use error::{Error, ErrorKind, Result};
pub use exec::{Chunk, Exec, Exit, Output, Process, ProcessControl, TerminalSize};
pub use network::Network;
pub use progress::Progress;
pub use sandbox::{
    Attached, Capture, Hibernated, Logs, Mechanism, NotExecutable, Sandbox, SandboxInfo, State,
    Stopped, Woken,
};
pub use sandbox_spec::{OnBoot, PullPolicy, Ready, Signal, Spec};
pub use {checkpoint_registry as registry, sandbox_spec as spec};
