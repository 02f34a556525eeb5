//! Removing what an owner leaves when it is killed.

use std::ffi::OsStr;

use checkpoint_registry::NetworkRecord;

use crate::{Error, ErrorKind, Instance, Result};

/// Scripts for the caller's `/bin/sh`, to be run once the caller is dead.
///
/// A script exits with 0 only if it found its target and removed it. Otherwise it is run again for
/// some minutes, because the call that makes the target may still be under way.
pub trait Cleanup: Send + Sync {
    /// Removes the sandbox with its volumes and companions, and never another of the same name.
    fn sandbox_removal(&self, sandbox: &Instance) -> Result<String>;

    /// Lets a paused sandbox run on.
    fn thawing(&self, sandbox: &Instance) -> Result<String>;

    /// Removes the network, unless any sandbox is on it, running or not.
    fn network_removal(&self, _network: &NetworkRecord) -> Result<String> {
        Err(Error::new(ErrorKind::Unsupported, "the backend has no script to remove a network"))
    }
}

/// The words as text for the caller's shell.
pub fn shell_words(words: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<String> {
    let quote = |word: &OsStr| {
        let text = word.to_str().filter(|text| !text.contains('\0'));
        let unfit = || Error::new(ErrorKind::Invalid, format!("{word:?} is not text; rename it"));
        text.map(guest_protocol::quote).ok_or_else(unfit)
    };
    let words: Result<Vec<_>> = words.into_iter().map(|word| quote(word.as_ref())).collect();
    Ok(words?.join(" "))
}
