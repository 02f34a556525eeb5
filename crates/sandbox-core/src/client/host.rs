//! Checking, before anything is touched, that what a sandbox needs of the host is there.

use std::path::{Path, PathBuf};

use sandbox_spec::Config;

use super::path_variable;
use crate::{Error, ErrorKind, Result};

/// Returns the spec with each mount's source resolved, so that a restore finds it from any folder.
pub(crate) fn check_host(config: &Config) -> Result<Config> {
    let mut config = config.clone();
    for mount in &mut config.mounts {
        mount.host = resolve(&mount.host, &format!("the source of the mount at {}", mount.guest))?;
    }
    if config.ssh_agent {
        agent_socket()?;
    }
    if let Some(secret) =
        config.secrets.iter().find(|secret| path_variable(secret.variable()).is_none())
    {
        return Err(missing(format!(
            "the secret {} has no value; set that variable",
            secret.variable()
        )));
    }
    Ok(config)
}

/// The SSH agent's socket as it is now. Its path changes when the host reboots, so none is stored.
pub(crate) fn agent_socket() -> Result<PathBuf> {
    let socket = path_variable("SSH_AUTH_SOCK")
        .ok_or_else(|| missing("SSH_AUTH_SOCK is not set; start an SSH agent"))?;
    resolve(&socket, "the SSH agent's socket")
}

pub(super) fn resolve(path: &Path, what: &str) -> Result<PathBuf> {
    path.canonicalize().map_err(|cause| {
        missing(format!(
            "cannot find {}, {what}: {cause}; put it there, or name another path",
            path.display()
        ))
    })
}

fn missing(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::HostResourceMissing, message)
}
