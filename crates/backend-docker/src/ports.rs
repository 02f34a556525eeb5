//! The host ports of a container.
//!
//! We choose them ourselves, because one that the engine chose would change at each start.

use std::io::ErrorKind::AddrInUse;
use std::net::{TcpListener, UdpSocket};
use std::num::NonZeroU16;
use std::ops::Range;
use std::time::Duration;

use docker_api::inspection::Inspection;
use docker_api::ports::{Route, match_up};
use sandbox_backend::background::nonce;
use sandbox_backend::{ErrorKind, Instance, Result};
use sandbox_spec::{Port, Protocol};

use crate::Docker;
use crate::gateway::gateway_of;
use crate::inspect::container_path;

/// Below the ports that kernels, engines and Kubernetes hand out, so a stopped sandbox's stay free.
const CHOICES: Range<u16> = 20_000..30_000;

/// Docker Desktop lists a container's ports some time after its start.
const LISTING_TRIES: u32 = 100;
const LISTING_PAUSE: Duration = Duration::from_millis(50);

/// Gives each port a host port: its fixed one, else its earlier one, else one that looks free.
///
/// The sandbox's own gateway may still hold an earlier one, so only its start can try that.
pub(super) fn choose(wanted: &[Port], earlier: &[Port]) -> Vec<Port> {
    let mut used: Vec<_> =
        wanted.iter().chain(earlier).filter_map(|port| port.host).map(NonZeroU16::get).collect();
    let choose = |(index, port): (usize, &Port)| {
        if let Some(host) = port.host.or_else(|| earlier.get(index)?.host) {
            return port.on_host_port(host.get());
        }
        let choices = CHOICES.cycle().skip(nonce() as usize % CHOICES.len()).take(CHOICES.len());
        let free =
            choices.filter(|host| !used.contains(host)).find(|host| !is_bound_here(port, *host));
        used.extend(free);
        // With none left, the engine chooses.
        port.on_host_port(free.unwrap_or(0))
    };
    wanted.iter().enumerate().map(choose).collect()
}

/// This says nothing of an engine on another machine, where a start finds out.
fn is_bound_here(port: &Port, host: u16) -> bool {
    let bound = match port.protocol {
        Protocol::Udp => UdpSocket::bind((port.bind, host)).map(drop),
        _ => TcpListener::bind((port.bind, host)).map(drop),
    };
    bound.is_err_and(|cause| cause.kind() == AddrInUse)
}

impl Docker {
    pub(super) async fn route(&self) -> Result<Route> {
        Ok(self.caller().await?.map_or(Route::Loopback, |caller| caller.route))
    }

    /// The ports as the caller reaches them. `None` if there are none, or it is not running.
    pub(super) async fn published_ports(&self, sandbox: &Instance) -> Result<Option<Vec<Port>>> {
        let wanted = &sandbox.record.config.ports;
        if wanted.is_empty() {
            return Ok(None);
        }
        let gateway = gateway_of(sandbox)?;
        let container = self.container(gateway.as_ref().unwrap_or(sandbox)).await?;
        let route = self.route().await?;
        // Once it has been seen to have none, there is nothing to wait for.
        let tries = if sandbox.record.ports.is_empty() { 1 } else { LISTING_TRIES };
        for _ in 0..tries {
            let found: Inspection = match self.get(&container_path(&container)).await {
                Err(error) if gateway.is_some() && error.kind() == ErrorKind::NotFound => {
                    return Ok(None);
                }
                reply => reply?,
            };
            if !found.state.running {
                return Ok(None);
            }
            if let Some(ports) = match_up(wanted, found.ports(), route) {
                return Ok(Some(ports));
            }
            tokio::time::sleep(LISTING_PAUSE).await;
        }
        // As on an internal network, where the engine publishes nothing and does not say so.
        Ok(Some(Vec::new()))
    }
}
