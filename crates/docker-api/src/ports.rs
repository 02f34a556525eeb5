//! Where a container's published ports are reached.

use std::collections::HashMap;
use std::net::IpAddr;

use sandbox_spec::Port;
use serde::Deserialize;

use crate::settings::port_key;

/// How the caller reaches a port that is closed to other machines.
#[derive(Debug, Clone, Copy)]
pub enum Route {
    /// It shares the host's network, or there is no other way.
    Loopback,
    /// The port is published on this address too, which is the host's end of the caller's network.
    Gateway(IpAddr),
    /// Docker Desktop forwards this address to the host's loopback.
    Forwarded(IpAddr),
}

/// The `NetworkSettings.Ports` of a container's inspection.
#[derive(Debug, Clone, Default, Deserialize)]
pub struct Bindings(HashMap<String, Option<Vec<Binding>>>);

#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Binding {
    host_ip: String,
    host_port: String,
}

/// What to publish: the ports, and for each on the host's loopback, the same on the caller's gateway.
pub fn reachable_by(route: Route, ports: &[Port]) -> Vec<Port> {
    let Route::Gateway(gateway) = route else { return ports.to_vec() };
    let mut all = ports.to_vec();
    for twin in ports.iter().filter(|port| port.bind.is_loopback()).map(|port| at(gateway, *port)) {
        if !all.contains(&twin) {
            all.push(twin);
        }
    }
    all
}

/// Each wanted port with the address that the caller reaches it at, or `None` unless all are listed.
pub fn match_up(wanted: &[Port], bindings: &Bindings, route: Route) -> Option<Vec<Port>> {
    let listed = |port: &Port| {
        let bindings = bindings.0.get(&port_key(port)).into_iter().flatten().flatten();
        let parse = |it: &Binding| {
            Some(at(it.host_ip.parse().ok()?, port.on_host_port(it.host_port.parse().ok()?)))
        };
        bindings.filter_map(parse).collect::<Vec<_>>()
    };
    // A fixed port must not be taken for one that could be any.
    let mut claimed: Vec<_> = wanted.iter().copied().filter(|port| port.host.is_some()).collect();
    let find = |port: &Port| {
        let listed = listed(port);
        let fits = |it: &&Port| {
            *it == port || (port.host.is_none() && it.bind == port.bind && !claimed.contains(it))
        };
        let found = *listed.iter().find(fits)?;
        claimed.push(found);
        Some(match route {
            _ if !found.bind.is_loopback() && !found.bind.is_unspecified() => found,
            Route::Gateway(gateway)
                if found.bind.is_unspecified() || listed.contains(&at(gateway, found)) =>
            {
                at(gateway, found)
            }
            Route::Forwarded(host) => at(host, found),
            _ => found,
        })
    };
    wanted.iter().map(find).collect()
}

fn at(address: IpAddr, mut port: Port) -> Port {
    port.bind = address;
    port
}
