//! Which addresses are the internet's.

use std::net::IpAddr;

use sandbox_spec::Target;

/// Whether all of it lies on the internet. A name might lead anywhere.
pub(super) fn is_public(target: &Target) -> bool {
    const RESERVED_V4: [([u8; 4], u8); 10] = [
        ([0, 0, 0, 0], 8),
        ([10, 0, 0, 0], 8),
        ([100, 64, 0, 0], 10),
        ([127, 0, 0, 0], 8),
        ([169, 254, 0, 0], 16),
        ([172, 16, 0, 0], 12),
        ([192, 0, 0, 0], 24),
        ([192, 168, 0, 0], 16),
        ([198, 18, 0, 0], 15),
        ([224, 0, 0, 0], 3),
    ];
    // Teredo and 6to4 carry an IPv4 address, which may be a private one.
    const TUNNELS_V6: [(u128, u8); 2] = [(0x2001 << 112, 32), (0x2002 << 112, 16)];
    const GLOBAL_V6: (u128, u8) = (0x2000 << 112, 3);

    let left_aligned = |octets: [u8; 4]| u128::from(u32::from_be_bytes(octets)) << 96;
    let (address, prefix) = match *target {
        Target::Address(address) => (address, 128),
        Target::Cidr(address, prefix) => (address, prefix),
        _ => return false,
    };
    match address {
        IpAddr::V4(address) => RESERVED_V4.iter().all(|&(start, length)| {
            !overlap((left_aligned(address.octets()), prefix), (left_aligned(start), length))
        }),
        IpAddr::V6(address) => {
            let range = (address.to_bits(), prefix);
            prefix >= GLOBAL_V6.1
                && overlap(range, GLOBAL_V6)
                && TUNNELS_V6.iter().all(|tunnel| !overlap(range, *tunnel))
        }
    }
}

/// Two prefixes overlap when they agree as far as the shorter goes.
fn overlap(one: (u128, u8), other: (u128, u8)) -> bool {
    (one.0 ^ other.0).leading_zeros() >= one.1.min(other.1).into()
}
