//! What a backend needs of the caller's machine.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::{Path, PathBuf};

use host_system::files::real_path;
pub use sandbox_io::{path_variable, variable};
use sandbox_spec::{Config, NetworkPolicy, Port};

use crate::{Error, ErrorKind, Result};

/// Where a port that is published on this machine is reached.
pub fn local_address(port: &Port) -> Result<SocketAddr> {
    let host = port
        .host
        .ok_or_else(|| Error::new(ErrorKind::NotRunning, format!("{port} has no host port yet")))?;
    let address = match port.bind {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => Ipv4Addr::LOCALHOST.into(),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => Ipv6Addr::LOCALHOST.into(),
        bind => bind,
    };
    Ok(SocketAddr::new(address, host.get()))
}

/// The addresses of this machine's interfaces, if the policy is to deny them one by one.
pub fn denied_addresses(config: &Config) -> Result<Vec<IpAddr>> {
    if config.policy != NetworkPolicy::Public {
        return Ok(Vec::new());
    }
    let found = if_addrs::get_if_addrs()
        .map_err(|cause| Error::from(cause).context("cannot list this machine's addresses"))?;
    Ok(found.iter().map(if_addrs::Interface::ip).collect())
}

/// The SSH agent's socket as it is now. Its path changes when the host reboots, so none is stored.
pub fn agent_socket() -> Result<PathBuf> {
    let socket = path_variable("SSH_AUTH_SOCK")
        .ok_or_else(|| missing("SSH_AUTH_SOCK is not set; start an SSH agent"))?;
    resolve(&socket, "the SSH agent's socket")
}

/// The real path of something that a sandbox needs. `what` names it in the error.
pub fn resolve(path: &Path, what: &str) -> Result<PathBuf> {
    real_path(path).map_err(|cause| {
        missing(format!(
            "cannot find {}, {what}: {cause}; put it there, or name another path",
            path.display()
        ))
    })
}

fn missing(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::HostResourceMissing, message)
}
