#![doc = include_str!("../README.md")]

mod binary;
mod http;
mod server;

pub use binary::Release;
pub use server::{Faults, Server, TOKEN};
