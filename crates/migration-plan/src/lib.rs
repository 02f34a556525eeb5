#![doc = include_str!("../README.md")]

mod error;
mod file;
mod flyway;
mod halves;
mod layout;
mod lexer;
mod markers;
mod migration;
mod plan;
mod query;
mod script;
mod session;
mod statement;
mod tool;
mod variables;
mod version;

pub use error::{Cause, Error};
pub use file::File;
pub use plan::Plan;
pub use session::{Program, Session};
pub use tool::Tool;
