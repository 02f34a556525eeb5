//! Docker's networks.

use std::path::PathBuf;

use serde::Deserialize;

use super::Networks;
use crate::Result;
use crate::backend::{Instance, async_trait};
use crate::docker::Docker;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Container {
    state: State,
    host_config: HostConfig,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct State {
    pid: Option<u32>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct HostConfig {
    runtime: Option<String>,
}

#[async_trait]
impl Networks for Docker {
    async fn socket_tables(&self, sandbox: &Instance) -> Result<Option<PathBuf>> {
        let id = self.container(sandbox).await?;
        let container: Container = self.narrow(self.api.inspect_container(&id, None).await)?;
        // Under gVisor or Kata, the guest's sockets are not the host kernel's.
        let is_native = matches!(container.host_config.runtime.as_deref(), Some("runc" | "crun"));
        let process = PathBuf::from(format!("/proc/{}", container.state.pid.unwrap_or_default()));
        // If the engine is on another machine, that pid is a stranger's here.
        let groups = std::fs::read_to_string(process.join("cgroup")).unwrap_or_default();
        Ok((is_native && groups.contains(&id)).then(|| process.join("net")))
    }
}
