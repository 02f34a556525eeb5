//! Checking, before anything is touched, that what a sandbox needs of the host is there.

use sandbox_backend::host::{agent_socket, path_variable, resolve};
use sandbox_spec::Config;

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
        return Err(Error::new(
            ErrorKind::HostResourceMissing,
            format!("the secret {} has no value; set that variable", secret.variable()),
        ));
    }
    Ok(config)
}
