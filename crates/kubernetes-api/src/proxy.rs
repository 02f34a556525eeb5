//! Which API servers are reached without a proxy. The rules are kubectl's.

use std::net::IpAddr;

use ipnet::IpNet;

/// Whether the server is on this machine, or is in `no_proxy`, the value of `NO_PROXY`.
///
/// That is a list with commas. An entry is `*`, a CIDR, or an address or a domain with an optional
/// port. A domain covers its subdomains, and with a leading `.` or `*.` only those.
pub fn is_exempt(host: &str, port: u16, no_proxy: &str) -> bool {
    let host = without_brackets(host).to_ascii_lowercase();
    let address = host.parse::<IpAddr>().ok();
    if host == "localhost" || address.is_some_and(|address| address.is_loopback()) {
        return true;
    }
    no_proxy.to_ascii_lowercase().split(',').map(str::trim).any(|entry| {
        if let Ok(network) = entry.parse::<IpNet>() {
            return address.is_some_and(|address| network.contains(&address));
        }
        let (pattern, only_port) = split_port(entry);
        let covers_host = match address {
            Some(address) => pattern.parse() == Ok(address),
            None => covers_domain(pattern, &host),
        };
        entry == "*" || (covers_host && only_port.is_none_or(|only| only.parse() == Ok(port)))
    })
}

fn covers_domain(pattern: &str, host: &str) -> bool {
    let is_below = |parent: &str| {
        !parent.is_empty() && host.strip_suffix(parent).is_some_and(|rest| rest.ends_with('.'))
    };
    match pattern.strip_prefix("*.").or(pattern.strip_prefix('.')) {
        Some(parent) => is_below(parent),
        None => host == pattern || is_below(pattern),
    }
}

/// An IPv6 address has a port only if it is in brackets.
fn split_port(entry: &str) -> (&str, Option<&str>) {
    match entry.rsplit_once(':') {
        Some((host, port)) if host.ends_with(']') || !host.contains(':') => {
            (without_brackets(host), Some(port))
        }
        _ => (entry, None),
    }
}

fn without_brackets(host: &str) -> &str {
    host.trim_start_matches('[').trim_end_matches(']')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_of_entry_covers_its_servers_and_no_others() {
        for (host, covering, others) in [
            (
                "API.corp.test",
                &[
                    "*",
                    "corp.test",
                    ".corp.test",
                    "*.Corp.test",
                    "api.corp.test:6443",
                    "a,, test ,",
                ][..],
                &[
                    "",
                    ",",
                    ".",
                    "orp.test",
                    ".api.corp.test",
                    "corp.test:443",
                    "0.0.0.0/0",
                    "<local>",
                ][..],
            ),
            (
                "10.1.2.3",
                &["10.1.2.3", "10.1.2.3:6443", "10.0.0.0/8"],
                &["2.3", "10.1.2.3:1", "::/0"],
            ),
            (
                "[fd00::1]",
                &["fd00::1", "[fd00:0::1]:6443", "fd00::/8"],
                &["fd00::2", "[fd00::1]:1"],
            ),
            ("localhost", &[""], &[]),
            ("127.0.0.2", &[""], &[]),
            ("[::1]", &[""], &[]),
        ] {
            covering.iter().for_each(|list| assert!(is_exempt(host, 6443, list), "{host} {list}"));
            others.iter().for_each(|list| assert!(!is_exempt(host, 6443, list), "{host} {list}"));
        }
    }
}
