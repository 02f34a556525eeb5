//! A sandbox with a network policy or a secret: a gateway that owns the network, and a guest that joins it.

use std::collections::BTreeMap;
use std::net::IpAddr;

use egress_gateway::guest::{self, TRUST_FOLDER};
use egress_gateway::{HOST_NAMES, RESOLVER, Surroundings};
use ipnet::IpNet;
use sandbox_spec::{Argv, Config, ImageRef, NetworkName, NetworkPolicy, SpecError};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::settings::{self, Refusal};

/// Far above what it needs. With no swap beyond this, its secrets stay off the disk.
const MEMORY: &str = "512M";

/// The network that it shares with others by name, if any.
pub fn shared_network(config: &Config) -> Option<&NetworkName> {
    config.network.as_ref().filter(|name| !matches!(name.as_str(), "bridge" | "default"))
}

/// The spec without what the gateway enforces, for [`settings::check`].
pub fn unguarded(config: &Config) -> Config {
    let mut config = config.clone();
    if egress_gateway::is_needed(&config) {
        config.policy = NetworkPolicy::Default;
    }
    config.secrets.clear();
    config
}

/// The gateway's own spec, which has all of the sandbox's that is about its network.
pub fn gateway_config(sandbox: &Config, image: ImageRef) -> Result<Config, SpecError> {
    let mut config = Config::new(image);
    config.ports.clone_from(&sandbox.ports);
    config.network.clone_from(&sandbox.network);
    config.aliases.clone_from(&sandbox.aliases);
    config.hostname.clone_from(&sandbox.hostname);
    for name in HOST_NAMES {
        config.extra_hosts.push(format!("{name}:host-gateway").parse()?);
    }
    // What these names stand for decides what the target `host` opens.
    let own = sandbox.extra_hosts.iter().filter(|line| !HOST_NAMES.contains(&line.name.as_str()));
    config.extra_hosts.extend(own.cloned());
    config.user = Some("0".parse()?);
    config.dropped_capabilities.push("ALL".parse()?);
    // dnsmasq sets its group even when that stays the same.
    config.added_capabilities = vec!["NET_ADMIN".parse()?, "SETGID".parse()?];
    config.limits.memory = Some(MEMORY.parse()?);
    config.tmpfs.push("/run".parse()?);
    if !sandbox.secrets.is_empty() {
        config.volumes.push(sandbox_spec::Volume::new(None, TRUST_FOLDER.parse()?, false));
    }
    Ok(config)
}

/// Adds what no spec can say to the [settings](settings::container) of a [`gateway_config`].
pub fn make_gateway(settings: &mut Value, config: &Config) {
    let host = &mut settings["HostConfig"];
    host["SecurityOpt"] = json!(["no-new-privileges"]);
    host["LogConfig"] =
        json!({ "Type": "json-file", "Config": { "max-size": "10m", "max-file": "2" } });
    // The engine's resolver answers for aliases. It would pass other names on from outside our rules.
    if shared_network(config).is_some() {
        host["Dns"] = json!([RESOLVER]);
    }
}

/// The settings of a container that only looks at one of the engine's built-in networks.
pub fn scout_settings(image: &ImageRef, network: &str, argv: &Argv) -> Result<Value, Refusal> {
    let mut settings = settings::container(&Config::new(image.clone()), argv)?;
    let host = &mut settings["HostConfig"];
    host["NetworkMode"] = network.into();
    host["CapDrop"] = json!(["ALL"]);
    // An engine that remaps users lets no other container onto the host's network.
    host["UsernsMode"] = "host".into();
    Ok(settings)
}

/// The guest's own spec: the rest of the sandbox's, and placeholders for its secrets.
pub fn guest_config(sandbox: &Config) -> Result<Config, SpecError> {
    let mut config = unguarded(sandbox);
    (config.ports, config.aliases, config.extra_hosts) = Default::default();
    (config.network, config.hostname) = (None, None);
    // With it, root could set the gateway's marks, and send frames past the rules.
    config.dropped_capabilities.push("NET_RAW".parse()?);
    for (variable, value) in guest::variables(&sandbox.secrets) {
        config.env.set(variable, &value)?;
    }
    Ok(config)
}

/// Puts the settings of a [`guest_config`] behind the gateway of this id.
pub fn join_gateway(settings: &mut Value, gateway: &str) {
    settings["HostConfig"]["NetworkMode"] = format!("container:{gateway}").into();
    settings["HostConfig"]["VolumesFrom"] = json!([format!("{gateway}:ro")]);
}

/// A gateway's inspection.
#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Inspection {
    state: State,
    network_settings: Attachments,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct State {
    status: String,
    started_at: Option<String>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Attachments {
    networks: Option<BTreeMap<String, Endpoint>>,
}

#[derive(Debug, Clone, Deserialize)]
struct Endpoint {
    #[serde(rename = "Gateway")]
    router: Option<String>,
    #[serde(rename = "IPv6Gateway")]
    router_v6: Option<String>,
    #[serde(rename = "GlobalIPv6Address")]
    address_v6: Option<String>,
}

/// A shared network's inspection.
#[derive(Debug, Clone, Deserialize)]
pub struct Network {
    #[serde(rename = "Driver")]
    driver: String,
    #[serde(rename = "IPAM")]
    addresses: Pools,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Pools {
    config: Option<Vec<Pool>>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Pool {
    subnet: Option<String>,
    #[serde(rename = "IPRange")]
    range: Option<String>,
    gateway: Option<String>,
}

impl Inspection {
    /// Tells this boot from every other. `None` unless it runs.
    pub fn boot(&self) -> Option<&str> {
        self.state.started_at.as_deref().filter(|_| self.state.status == "running")
    }

    /// Adds what only the engine knows.
    pub fn complete(&self, surroundings: &mut Surroundings, shared: Option<&Network>) {
        // On a macvlan network the subnet is the host's own LAN, and the router is not the host.
        let is_ours = shared.is_none_or(|it| matches!(it.driver.as_str(), "bridge" | "overlay"));
        for endpoint in self.network_settings.networks.iter().flat_map(BTreeMap::values) {
            surroundings.has_ipv6 |= parsed::<IpAddr>(&endpoint.address_v6).is_some();
            let routers = [&endpoint.router, &endpoint.router_v6].map(parsed::<IpAddr>);
            surroundings.host.extend(routers.into_iter().flatten().filter(|_| is_ours));
        }
        for pool in shared.filter(|_| is_ours).iter().flat_map(|it| &it.addresses.config).flatten()
        {
            let Some(subnet) = parsed::<IpNet>(&pool.subnet) else { continue };
            // An internal network names no router, yet the host has the pool's first address on it.
            let mut free = parsed(&pool.range).unwrap_or(subnet).hosts();
            let first = free.find(|address| *address != subnet.network());
            surroundings.host.extend(parsed(&pool.gateway).or(first));
            surroundings.host.extend(parsed::<IpNet>(&pool.range).map(|range| range.network()));
            surroundings.subnets.push(subnet);
        }
        surroundings.host.sort();
        surroundings.host.dedup();
    }
}

/// The engine writes an empty text for an address that there is not.
fn parsed<T: std::str::FromStr>(text: &Option<String>) -> Option<T> {
    text.as_ref()?.parse().ok()
}
