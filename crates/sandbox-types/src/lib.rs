#![doc = include_str!("../README.md")]

mod error;
mod progress;
pub mod results;

pub use error::{Advice, ErrorInfo, ErrorKind, Message, Remedy};
pub use progress::{Action, Progress, Step};
