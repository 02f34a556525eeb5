//! Moving tars and other large streams, for copies and for a backend's saved state.

mod bridge;
pub(crate) mod entry;
mod files;

pub(crate) use bridge::transform;
pub use bridge::{consume, produce};
pub use entry::{append_renamed, read_tar};
pub use files::{Meter, PrivateFile};
pub use sandbox_io::{FilePart, naming};
