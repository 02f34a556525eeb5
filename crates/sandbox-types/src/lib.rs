#![doc = include_str!("../README.md")]

mod error;
pub mod results;

pub use error::{Advice, ErrorInfo, ErrorKind, Message, Remedy};
