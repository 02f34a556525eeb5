#![doc = include_str!("../README.md")]

mod error;

pub use error::{Advice, ErrorInfo, ErrorKind, Message, Remedy};
