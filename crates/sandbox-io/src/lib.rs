#![doc = include_str!("../README.md")]

pub mod background;
mod part;

use std::path::PathBuf;
use std::pin::Pin;

pub use part::{FilePart, naming};
use tokio::io::{AsyncRead, AsyncWrite};

/// A source of bytes.
pub type Reader = Pin<Box<dyn AsyncRead + Send>>;

/// A sink for bytes.
pub type Writer = Pin<Box<dyn AsyncWrite + Send>>;

/// A variable of this process, as a path. An empty one counts as unset.
pub fn path_variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// Like [`path_variable`], as text.
pub fn variable(name: &str) -> Option<String> {
    path_variable(name).map(|value| value.to_string_lossy().into_owned())
}
