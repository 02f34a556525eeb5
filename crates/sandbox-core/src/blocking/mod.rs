//! The same calls without `async`, for plain `#[test]`s and other code that has no runtime.
//!
//! Inside a tokio runtime each fails with [`ErrorKind::Invalid`].

/// Writes a blocking method for each row, which calls the async method of that name on `self.inner`.
///
/// A row gives the type inside the `Result`. `=> EXPRESSION` converts an argument, and
/// `= |output| EXPRESSION` converts the async method's output where `?` and `into` cannot.
macro_rules! twins {
    ($of:literal: $(
        $(#[$meta:meta])*
        fn $name:ident $(<$generic:lifetime>)? (
            $(& $($lifetime:lifetime)?)? $self:ident $(, $arg:ident: $type:ty $(=> $into:expr)?)*
        ) -> $result:ty $(= |$output:pat_param| $convert:expr)?;
    )*) => {$(
        #[doc = concat!("A blocking [`crate::", $of, "::", stringify!($name), "`].")]
        $(#[$meta])*
        pub fn $name $(<$generic>)? (
            $(& $($lifetime)?)? $self $(, $arg: $type)*
        ) -> crate::Result<$result> {
            super::block_on(async move {
                $($(let $arg = $into;)?)*
                let output = $self.inner.$name($($arg),*).await;
                Ok(twins!(output $(, $output, $convert)?))
            })
        }
    )*};
    ($value:ident) => { $value?.into() };
    ($value:ident, $output:pat, $convert:expr) => {{
        let $output = $value;
        $convert
    }};
}

/// Declares a blocking type around an async one.
macro_rules! wrapper {
    ($(#[$meta:meta])* $name:ident($inner:ty)) => {
        #[doc = concat!("A blocking [`", stringify!($inner), "`].")]
        #[derive(Debug)]
        $(#[$meta])*
        pub struct $name {
            inner: $inner,
        }

        impl From<$inner> for $name {
            fn from(inner: $inner) -> Self {
                Self { inner }
            }
        }

        impl $name {
            /// The async value, for [`block_on`](super::block_on).
            pub fn as_async(&self) -> &$inner {
                &self.inner
            }
        }
    };
}

mod client;
mod sandbox;
mod streams;
mod testing;

pub use client::Client;
pub use sandbox::Sandbox;
pub use streams::{Iter, Pipe, Process, Session};
pub use testing::{Pool, SeedBuilder, SharedPool, SharedSandbox};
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
