#![doc = include_str!("../README.md")]

pub mod postgres;
pub mod redis;
mod server;
mod storage;

pub use postgres::Postgres;
pub use redis::Redis;
pub use server::Server;

/// Compiles the code in the manual.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/servers.md")]
struct Manual;
