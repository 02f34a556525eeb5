//! Docker's networks.

use std::path::PathBuf;

use bollard::models::NetworkCreateRequest;
use checkpoint_registry::NetworkRecord;
use docker_api::errors::Cause;
use sandbox_backend::abilities::Networks;
use sandbox_backend::{Error, ErrorKind, Instance, Result, async_trait};

use crate::errors::{cause, status};
use crate::{Docker, ID_LABEL};

#[async_trait]
impl Networks for Docker {
    async fn create_network(&self, network: &NetworkRecord) -> Result<()> {
        let request = NetworkCreateRequest {
            name: network.name().to_string(),
            labels: Some([(ID_LABEL.to_owned(), network.id.to_string())].into()),
            ..Default::default()
        };
        match self.api.create_network(request).await.map_err(|error| self.failed(error)) {
            Err(error) if cause(&error) == Some(Cause::NoAddressPool) => {
                let advice =
                    "drop or prune some networks, or add to the engine's default-address-pools";
                Err(Error::new(ErrorKind::LimitExceeded, format!("{error}; {advice}")))
            }
            created => created.map(drop),
        }
    }

    async fn remove_network(&self, network: &NetworkRecord) -> Result<()> {
        self.remove_volumes_of(network).await?;
        match self.api.remove_network(network.name().as_str()).await {
            Err(error) if status(&error) != Some(404) => Err(self.failed(error)),
            _ => Ok(()),
        }
    }

    async fn socket_tables(&self, sandbox: &Instance) -> Result<Option<PathBuf>> {
        let container = self.inspect(sandbox).await?;
        // Under gVisor or Kata, the guest's sockets are not the host kernel's.
        let is_native = matches!(container.runtime(), Some("runc" | "crun"));
        let process = PathBuf::from(format!("/proc/{}", container.state.pid().unwrap_or_default()));
        // If the engine is on another machine, that pid is a stranger's here.
        let groups = std::fs::read_to_string(process.join("cgroup")).unwrap_or_default();
        Ok((is_native && groups.contains(&container.id)).then(|| process.join("net")))
    }
}
