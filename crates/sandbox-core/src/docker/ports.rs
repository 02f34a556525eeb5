//! The host ports of a container.

use std::collections::HashMap;

use sandbox_spec::Port;
use serde::Deserialize;

use super::Docker;
use super::settings::port_key;
use crate::Result;
use crate::backend::Instance;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Inspection {
    network_settings: Option<Network>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Network {
    ports: Option<HashMap<String, Option<Vec<Binding>>>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Binding {
    host_ip: String,
    host_port: String,
}

impl Docker {
    pub(super) async fn published_ports(&self, sandbox: &Instance) -> Result<Option<Vec<Port>>> {
        let wanted = &sandbox.record.config.ports;
        if wanted.is_empty() {
            return Ok(None);
        }
        let found = self.api.inspect_container(&self.container(sandbox).await?, None).await;
        Ok(Some(published(wanted, self.narrow(found)?)))
    }
}

/// A workload that has already ended has none.
fn published(wanted: &[Port], container: Inspection) -> Vec<Port> {
    let mut bindings =
        container.network_settings.and_then(|network| network.ports).unwrap_or_default();
    let take = |port: &Port| {
        let bindings = bindings.get_mut(&port_key(port))?.as_mut()?;
        let fits = |binding: &Binding| {
            binding.host_ip.parse() == Ok(port.bind)
                && port.host.is_none_or(|host| binding.host_port.parse() == Ok(host))
        };
        let binding = bindings.remove(bindings.iter().position(fits)?);
        Some(port.on_host_port(binding.host_port.parse().ok()?))
    };
    wanted.iter().filter_map(take).collect()
}
