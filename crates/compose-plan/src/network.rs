//! Networks, host names and ports.

use std::net::{IpAddr, Ipv4Addr};

use sandbox_spec::{Alias, NetworkPolicy, Port};

use crate::Service;
use crate::section::Section;

const NO_FIXED_ADDRESS: &str = "copies cannot share an address; reach the service by its name";

/// A stack has one network, whatever the file declares.
pub(crate) fn check_networks(file: &mut Section<'_>) {
    let networks = file.named("networks");
    if networks.len() > 1 {
        file.note("networks", "they become one, on which each service can reach every other");
    }
    for (_, mut keys) in networks {
        keys.skip(&["name", "labels", "attachable"]);
        keys.note_if_set(
            &["ipam"],
            "the engine chooses the addresses, so that copies do not clash",
        );
        keys.refuse_if_set(&["external"], "a stack joins only a network of its own; take it out");
        keys.refuse_if_set(&["internal"], "a stack's network is open to the outside; take it out");
        if keys.text("driver").is_some_and(|driver| driver != "bridge") {
            keys.refuse("driver", "a stack's network is a bridge; take it out");
        }
    }
}

pub(crate) fn read(keys: &mut Section<'_>, service: &mut Service) {
    service.config.extra_hosts = keys.parse_each("extra_hosts");
    keys.note_if_set(&["expose"], "each port is open to the other services anyway");
    read_ports(keys, service);
    match keys.text("network_mode").as_deref() {
        None => {}
        Some("none") => {
            service.config.policy = NetworkPolicy::None;
            return;
        }
        Some(_) => keys.refuse("network_mode", "use `none`, or leave it on the stack's network"),
    }
    let names = [Some(service.name.clone()), service.fixed_name.as_ref().map(ToString::to_string)];
    service.aliases = names.iter().flatten().filter_map(|it| keys.accept("", it.parse())).collect();
    for (_, mut network) in keys.named("networks") {
        service.aliases.extend(network.parse_each("aliases"));
        network.skip(&["priority", "gw_priority"]);
        network.refuse_if_set(&["ipv4_address", "ipv6_address", "mac_address"], NO_FIXED_ADDRESS);
    }
    service.aliases.sort();
    service.aliases.dedup();
}

fn read_ports(keys: &mut Section<'_>, service: &mut Service) {
    for mut port in keys.list("ports") {
        port.skip(&["mode", "name", "app_protocol"]);
        let guest = port.text("target").unwrap_or_default();
        let protocol = port.text("protocol").unwrap_or_else(|| "tcp".to_owned());
        let (bind, host) = (port.parse::<IpAddr>("host_ip"), port.text("published"));
        let Some(free) = port.accept("", format!("{guest}/{protocol}").parse::<Port>()) else {
            continue;
        };
        if !service.config.ports.contains(&free) {
            service.config.ports.push(free);
        }
        // Of a range, any one port will do.
        let first = host.as_deref().and_then(|range| range.split('-').next()).unwrap_or("0");
        let mut fixed = free.on_host_port(port.accept("published", first.parse()).unwrap_or(0));
        fixed.bind = bind.unwrap_or(Ipv4Addr::LOCALHOST.into());
        service.fixed_ports.extend((fixed != free).then_some(fixed));
    }
}

pub(crate) fn read_links(keys: &mut Section<'_>) -> Vec<(String, Alias)> {
    let links: Vec<String> = keys.take_or_default("links");
    let renamed = links.iter().filter_map(|link| link.split_once(':'));
    renamed
        .filter_map(|(name, alias)| Some((name.to_owned(), keys.accept("links", alias.parse())?)))
        .collect()
}
