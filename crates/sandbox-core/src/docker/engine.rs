//! What sets one engine apart from another.

use serde::Deserialize;

use super::Docker;
use crate::Result;

#[derive(Debug)]
pub(super) struct Engine {
    /// The first number of its version.
    pub(super) release: u32,
    pub(super) has_containerd_store: bool,
    pub(super) is_docker_desktop: bool,
    pub(super) is_rootless: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Info {
    server_version: Option<String>,
    driver_status: Option<Vec<Vec<String>>>,
    operating_system: Option<String>,
    security_options: Option<Vec<String>>,
}

impl Docker {
    pub(super) async fn engine(&self) -> Result<&Engine> {
        let ask = async || {
            let info: Info = self.narrow(self.api.info().await)?;
            let release = info.server_version.and_then(|it| it.split('.').next()?.parse().ok());
            let mut status = info.driver_status.iter().flatten().flatten();
            Ok(Engine {
                release: release.unwrap_or(0),
                has_containerd_store: status.any(|it| it.starts_with("io.containerd.snapshotter")),
                is_docker_desktop: info
                    .operating_system
                    .is_some_and(|it| it.contains("Docker Desktop")),
                is_rootless: info.security_options.iter().flatten().any(|it| it == "name=rootless"),
            })
        };
        self.engine.get_or_try_init(ask).await
    }
}
