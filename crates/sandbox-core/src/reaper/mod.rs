//! Removing what an owner leaves when it is killed, or exits without dropping its guards.
//!
//! Each client has one shell process that reads a pipe. It is told how to remove each sandbox and
//! network before that is made, and told when to forget it. When the pipe closes, it removes the rest.

#[cfg(feature = "docker")]
mod docker;
#[cfg(feature = "msb")]
mod msb;
mod watcher;

use std::ffi::OsStr;
use std::path::Path;

use checkpoint_registry::NetworkRecord;
pub(crate) use watcher::Watcher;

use crate::backend::Instance;
use crate::{Error, ErrorKind, Result};

/// A backend's part in this: scripts for the caller's `/bin/sh`, to be run once the caller is dead.
///
/// A script exits with 0 only if it found its target and removed it. Otherwise it is run again for
/// some minutes, because the call that makes the target may still be under way.
pub(crate) trait Reaper: Send + Sync {
    /// Removes the sandbox with its volumes, and never another of the same name.
    fn sandbox_removal(&self, sandbox: &Instance) -> Result<String>;

    /// Lets a paused sandbox run on.
    fn thawing(&self, sandbox: &Instance) -> Result<String>;

    /// Removes the network, unless any sandbox is on it, running or not.
    fn network_removal(&self, _network: &NetworkRecord) -> Result<String> {
        Err(Error::new(ErrorKind::Unsupported, "the backend has no script to remove a network"))
    }
}

/// The words as shell text.
pub(crate) fn quote(words: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<String> {
    let quote = |word: &OsStr| {
        let quoted = word.to_str().and_then(|text| shlex::try_quote(text).ok());
        let unfit = || Error::new(ErrorKind::Invalid, format!("{word:?} is not text; rename it"));
        quoted.map(String::from).ok_or_else(unfit)
    };
    let words: Result<Vec<_>> = words.into_iter().map(|word| quote(word.as_ref())).collect();
    Ok(words?.join(" "))
}

/// `script`, and if that succeeds, the deletion of what recorded its target.
pub(crate) fn then_delete(script: &str, records: &[&Path]) -> Result<String> {
    Ok(format!("({script}\n) && rm -rf -- {}", quote(records)?))
}
