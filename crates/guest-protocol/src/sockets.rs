//! Which ports a guest listens on, from its kernel's tables.

use std::net::{IpAddr, SocketAddr};

use crate::script;

/// The argv that prints the rows of `/proc/net/tcp` and `tcp6` that may be about `port`.
pub fn command(port: u16) -> Vec<String> {
    script(include_str!("scripts/listeners.sh"), &[&format!("{port:04X}")])
}

/// The tables in `/proc/net` that hold a socket, going by the text of `sockstat` and `sockstat6`.
///
/// A table is slow to read even when it is empty: the kernel walks the whole host's sockets.
pub fn tables_in_use(sockstat: &str) -> impl Iterator<Item = &'static str> {
    let is_used =
        |label| sockstat.split_once(label).is_some_and(|(_, count)| !count.starts_with('0'));
    let tables = [("TCP: inuse ", "tcp"), ("TCP6: inuse ", "tcp6")];
    tables.into_iter().filter(move |(label, _)| is_used(*label)).map(|(_, table)| table)
}

/// The addresses that are listened on, in the text of `/proc/net/tcp` and `tcp6`.
pub fn listeners(tables: &str) -> impl Iterator<Item = SocketAddr> {
    tables.lines().filter_map(listener)
}

fn listener(row: &str) -> Option<SocketAddr> {
    let [_, near, _, "0A", ..] = row.split_whitespace().collect::<Vec<_>>()[..] else {
        return None;
    };
    let (address, port) = near.split_once(':')?;
    let words = u128::from_str_radix(address, 16).ok()?;
    // Each 32-bit word is printed in the guest's byte order, which is little-endian.
    let mut bytes = words.to_be_bytes();
    bytes.chunks_mut(4).for_each(<[u8]>::reverse);
    let ip = match (address.len(), bytes) {
        (8, [.., a, b, c, d]) => IpAddr::from([a, b, c, d]),
        _ => IpAddr::from(bytes).to_canonical(),
    };
    Some(SocketAddr::new(ip, u16::from_str_radix(port, 16).ok()?))
}
