//! The caller's own container, when it runs in one that has the engine's socket, as CI jobs do.
//!
//! Its loopback and its paths are then not those of the engine's host.

use std::net::ToSocketAddrs;
use std::path::{Path, PathBuf};

use docker_api::inspection::Inspection;
use docker_api::ports::Route;
use docker_api::reply::own_container;
use sandbox_backend::{Error, ErrorKind, Result, unless};

use crate::Docker;
use crate::inspect::container_path;

#[derive(Debug)]
pub(super) struct Caller {
    pub(super) route: Route,
    container: Inspection,
}

impl Docker {
    pub(super) async fn caller(&self) -> Result<Option<&Caller>> {
        Ok(self.caller.get_or_try_init(|| self.find_caller()).await?.as_ref())
    }

    async fn find_caller(&self) -> Result<Option<Caller>> {
        let mounts = std::fs::read("/proc/self/mountinfo").unwrap_or_default();
        let mounts = String::from_utf8_lossy(&mounts);
        let Some(id) = own_container(&mounts) else { return Ok(None) };
        // An engine inside the caller's container, or on another machine, does not know it.
        let found = unless(ErrorKind::NotFound, self.get::<Inspection>(&container_path(id)).await)?;
        let Some(container) = found else { return Ok(None) };

        let engine = self.engine().await?;
        let route = match container.router() {
            Some(_) if engine.is_docker_desktop() => {
                let host = ("host.docker.internal", 0).to_socket_addrs().ok();
                host.and_then(|mut all| all.find(|it| it.is_ipv4()))
                    .map_or(Route::Loopback, |it| Route::Forwarded(it.ip()))
            }
            // A rootless engine's bridges are not on the host, where its ports are published.
            Some(gateway) if !engine.is_rootless() => Route::Gateway(gateway),
            _ => Route::Loopback,
        };
        Ok(Some(Caller { route, container }))
    }
}

impl Caller {
    /// Where a path of the caller's lies on the engine's host.
    pub(super) fn host_path(&self, path: &Path) -> Result<PathBuf> {
        self.container.host_path(path).ok_or_else(|| {
            let message = format!(
                "{} is only in the container that this runs in, where Docker cannot mount it from; \
                 copy it in, or put it in a folder that this container has from the host",
                path.display()
            );
            Error::new(ErrorKind::HostResourceMissing, message)
        })
    }
}
