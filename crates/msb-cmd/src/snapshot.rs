//! Calls about snapshots.
//!
//! Each snapshot is the only member of its group, in a folder of the caller's, so that msb never
//! refuses to remove it as a group's head.

use std::path::Path;

use sandbox_spec::{CheckpointName, SandboxName};

use crate::invocation::absolute;
use crate::{Invocation, Refusal};

/// Captures the disk of `sandbox` below `folder`, and with `full` its memory. It keeps running.
///
/// A full snapshot first has the guest write out its files, so that a cold boot of it loses none.
pub fn create(
    sandbox: &SandboxName,
    folder: &Path,
    group: &CheckpointName,
    full: bool,
) -> Result<Invocation, Refusal> {
    let call = Invocation::new(&["snapshot", "create", "state"])
        .flag("from-sandbox", sandbox)
        .flag("dest-dir", absolute(folder)?)
        .flag("group", group);
    Ok(if full { call.word("--full").flag("guest-flush", "required") } else { call })
}

/// Removes a snapshot, even if later ones descend from it.
pub fn remove(snapshot: &Path) -> Result<Invocation, Refusal> {
    Ok(Invocation::new(&["snapshot", "rm", "--force", absolute(snapshot)?]))
}

/// Writes a snapshot and its image to one file, which is a plain tar unless it is `compressed`.
pub fn save(snapshot: &Path, archive: &Path, compressed: bool) -> Result<Invocation, Refusal> {
    let call = Invocation::new(&["snapshot", "save", "--with-image"]);
    let call = if compressed { call } else { call.word("--plain-tar") };
    Ok(call.word(absolute(snapshot)?).word(absolute(archive)?))
}

/// Installs a saved snapshot below `folder`.
pub fn load(archive: &Path, folder: &Path, group: &CheckpointName) -> Result<Invocation, Refusal> {
    Ok(Invocation::new(&["snapshot", "load", absolute(archive)?])
        .flag("dest", absolute(folder)?)
        .flag("group", group))
}

/// The snapshots that msb knows, as JSON.
pub fn list() -> Invocation {
    Invocation::new(&["snapshot", "ls", "--format=json"])
}

/// The head of a group, as JSON.
pub fn head(group: &CheckpointName) -> Invocation {
    Invocation::new(&["snapshot", "head", "--format=json"]).word(group)
}
