#![doc = include_str!("../README.md")]

pub mod abilities;
mod backend;
pub mod background;
mod channel;
mod error;
mod guest;
pub mod host;
mod image;
mod instance;
#[cfg(feature = "logins")]
pub mod logins;
mod logs;
mod output;
mod progress;
mod secrets;
mod state;
mod timeouts;
pub mod transfer;
mod values;

pub use abilities::Extras;
pub use async_trait::async_trait;
pub use backend::{Backend, lacks};
pub use channel::{Channel, ExecRequest, Reader, Resize, TerminalSize, Writer};
pub use error::{Error, ErrorKind, Remedy, Result, if_present, unless};
pub use guest::{Exec, Guest, Process, ProcessControl, SupervisedWorkload};
pub use image::ImageInfo;
pub use instance::Instance;
pub use logs::{Attached, Logs};
pub use output::{Chunk, Exit, Output};
pub use progress::{Progress, Reporter};
pub use secrets::SecretValues;
pub use state::{NotExecutable, State, Stopped};
pub use timeouts::Timeouts;
pub use values::{Attempt, Capabilities, Captured, FileKind, Forwarding, Pause, Saved};
pub use {
    checkpoint_registry as registry, egress_gateway as gateway, egress_probe as egress,
    guest_protocol as protocol, sandbox_spec as spec,
};
