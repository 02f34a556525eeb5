//! A guest's way to ports of the caller's loopback, which no container can reach by itself.
//!
//! The guest knows the host's address on its bridge by name, and this process listens there.

mod relay;

use std::net::{Ipv4Addr, TcpListener};

use docker_api::host_ports::{check, network_of};
use sandbox_backend::{Error, ErrorKind, Forwarding, Instance, Result};
use sandbox_spec::{Config, HOST_NAME};

use self::relay::Guest;
use crate::Docker;
use crate::errors::refused;
use crate::gateway::gateway_of;

/// How a guest's call gets to the caller's loopback.
enum Way {
    /// The guest is on the host's own network.
    SameLoopback,
    /// Docker Desktop carries it there by itself.
    Desktop,
    /// Through a relay at this address.
    Relay(Ipv4Addr),
}

impl Docker {
    pub(crate) fn check_host_ports(&self, config: &Config) -> Result<()> {
        if !config.host_ports.is_empty() && !self.host.starts_with(host_system::socket::SCHEME) {
            return Err(out_of_reach("is reached over TCP"));
        }
        check(config).map_err(refused)
    }

    /// Adds the host to the hosts file of a container that is about to be made.
    pub(crate) async fn name_host(&self, config: &mut Config) -> Result<()> {
        if config.host_ports.is_empty() {
            return Ok(());
        }
        let address = match self.way_to_host(config).await? {
            Way::SameLoopback => Ipv4Addr::LOCALHOST.to_string(),
            Way::Desktop => "host-gateway".to_owned(),
            Way::Relay(address) => address.to_string(),
        };
        config.extra_hosts.retain(|line| line.name.as_str() != HOST_NAME);
        config.extra_hosts.push(format!("{HOST_NAME}:{address}").parse()?);
        Ok(())
    }

    pub(crate) async fn open_relays(&self, sandbox: &Instance) -> Result<Option<Forwarding>> {
        let config = &sandbox.record.config;
        let Way::Relay(address) = self.way_to_host(config).await? else { return Ok(None) };
        // A guest behind a gateway has the gateway's address.
        let container = gateway_of(sandbox)?.unwrap_or_else(|| sandbox.clone());
        let guest = Guest::new(self.clone(), container);
        let ports = config.host_ports.iter();
        let passes = ports.map(|port| relay::admit(&guest, (address, port.get()).into()));
        Ok(Some(Forwarding::new(Vec::new(), passes.collect::<Result<Vec<_>>>()?)))
    }

    async fn way_to_host(&self, config: &Config) -> Result<Way> {
        let (engine, network) = (self.engine().await?, network_of(config));
        if self.caller().await?.is_some() {
            return Err(out_of_reach("runs outside the container that this runs in"));
        } else if engine.is_docker_desktop() {
            return Ok(Way::Desktop);
        } else if engine.is_rootless() {
            return Err(out_of_reach("is rootless"));
        } else if network == "host" {
            return Ok(Way::SameLoopback);
        }
        let bridge = self.inspect_network(network).await?;
        let address =
            bridge.host_address().filter(|address| TcpListener::bind((*address, 0)).is_ok());
        let elsewhere = || out_of_reach(&format!("has no bridge here for the network {network}"));
        address.map(Way::Relay).ok_or_else(elsewhere)
    }
}

fn out_of_reach(engine: &str) -> Error {
    let message = format!(
        "docker cannot let a guest reach a port of this machine, for its engine {engine}; \
         run the server in a sandbox on the guest's network"
    );
    Error::new(ErrorKind::Unsupported, message)
}
