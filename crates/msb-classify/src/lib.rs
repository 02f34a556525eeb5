#![doc = include_str!("../README.md")]

mod advice;
mod cause;
mod explanation;
mod failure;
mod output;
mod recovery;
pub mod reply;
mod report;
mod signature;
pub mod snapshot;
mod system_log;
mod text;
mod version;

pub use cause::Cause;
pub use explanation::Explanation;
pub use failure::{Failure, classify};
pub use output::{artifact_path, loaded_images};
pub use recovery::{Recovery, Step};
pub use report::Report;
pub use system_log::port_conflict;
pub use text::INPUT_LIMIT;
pub use version::Version;
