//! The calls that a test needs, without `async`, for plain `#[test]`s.
//!
//! Each does what its namesake at the crate's root does. For the rest, pass a call on `as_async()`
//! to [`block_on`].

mod client;
mod pool;
mod sandbox;
mod session;

pub use client::Client;
pub use pool::{Pool, SharedPool};
pub use sandbox::Sandbox;
pub use session::Session;
use tokio::runtime::Handle;

use crate::{Error, ErrorKind, Result};

/// Runs one async call of this crate to its end.
///
/// Inside a tokio runtime it fails with [`ErrorKind::Invalid`], as does every blocking call.
pub fn block_on<T>(call: impl Future<Output = Result<T>>) -> Result<T> {
    if Handle::try_current().is_ok() {
        let message = "a blocking call was made inside a tokio runtime; use the async client there";
        return Err(Error::new(ErrorKind::Invalid, message));
    }
    sandbox_backend::background::block_on(call)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_call_inside_a_runtime_is_refused_and_does_not_panic() {
        assert_eq!(Client::connect().unwrap_err().kind(), ErrorKind::Invalid);
    }
}
