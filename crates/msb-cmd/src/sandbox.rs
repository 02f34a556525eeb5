//! Calls about a microVM that exists. None passes `-q`, which hides error text.

use std::path::Path;

use sandbox_spec::{GuestPath, Labels, SandboxName};

use crate::invocation::absolute;
use crate::{Invocation, Refusal};

/// Those that have all of `labels`, as JSON.
pub fn list(labels: &Labels) -> Invocation {
    let labels = labels.iter().map(|(key, value)| format!("{key}={value}"));
    Invocation::new(&["ls", "--format=json"]).flags("label", labels)
}

/// Copies a host file or folder in. msb boots a stopped microVM for this.
pub fn copy_in(host: &Path, name: &SandboxName, guest: &GuestPath) -> Result<Invocation, Refusal> {
    Ok(Invocation::new(&["copy", absolute(host)?]).word(format_args!("{name}:{guest}")))
}

/// Copies a guest file or folder out. msb boots a stopped microVM for this.
pub fn copy_out(name: &SandboxName, guest: &GuestPath, host: &Path) -> Result<Invocation, Refusal> {
    Ok(Invocation::new(&["copy"]).word(format_args!("{name}:{guest}")).word(absolute(host)?))
}

/// Its status, as JSON.
pub fn status(name: &SandboxName) -> Invocation {
    Invocation::new(&["status", "--format=json"]).word(name)
}

/// Its stored configuration, as JSON.
pub fn inspect(name: &SandboxName) -> Invocation {
    Invocation::new(&["inspect", "--format=json"]).word(name)
}

/// The runtime's own log, which alone tells of a port that could not be bound.
pub fn system_log(name: &SandboxName) -> Invocation {
    Invocation::new(&["logs", "--source=system"]).word(name)
}

/// Boots a stopped one, idle.
pub fn start(name: &SandboxName) -> Invocation {
    Invocation::new(&["start"]).word(name)
}

/// Stops its processors, once the guest has written out its files.
pub fn pause(name: &SandboxName) -> Invocation {
    Invocation::new(&["pause", "--guest-flush=required"]).word(name)
}

/// Undoes [`pause`].
pub fn resume(name: &SandboxName) -> Invocation {
    Invocation::new(&["resume"]).word(name)
}

/// Shuts it down. After `seconds` this fails, and kills nothing.
pub fn stop(name: &SandboxName, seconds: u64) -> Invocation {
    Invocation::new(&["stop"]).flag("timeout", seconds).word(name)
}

/// Ends it at once.
pub fn kill(name: &SandboxName) -> Invocation {
    Invocation::new(&["stop", "--force"]).word(name)
}

/// Removes it, running or not.
pub fn remove(name: &SandboxName) -> Invocation {
    Invocation::new(&["rm", "--force"]).word(name)
}
