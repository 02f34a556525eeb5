#![doc = include_str!("../README.md")]

mod classify;
mod drafts;
mod error;
mod frame;
mod mount;
mod options;
mod outbox;
mod plan;
mod report;
mod request;
mod saved;
mod script;
mod start;
mod text;
mod wrapper;

pub use error::{Error, SyncFailure};
pub use mount::Mount;
pub use options::Options;
pub use plan::{Exec, Plan, Reply, Step};
pub use report::{Draft, Pending, Reason, Report, Undeliverable, Warning};
pub use request::{Drain, Find};
pub use start::{Start, Started};
pub use wrapper::{Flush, Job, Wrapper};

/// The environment variable from which a script takes the token.
///
/// Set it for an [`Exec`] that says `needs_token`, and for a [`Wrapper`]. The script moves the
/// token to a 0600 file on a tmpfs, and none of its children inherits the variable.
pub const TOKEN_VARIABLE: &str = "SANDKEEP_RELAY_TOKEN";
