//! The gateway's image. It holds only Debian's programs: the scripts come with each start.

/// Its default name. The tag changes with [`PACKAGES`].
pub const NAME: &str = "sandkeep-gateway:1";

/// What it adds to `debian:13-slim`. `ss` closes connections, and `openssl` makes each boot's CA.
pub const PACKAGES: [&str; 5] = ["dnsmasq-base", "haproxy", "iproute2", "nftables", "openssl"];

/// What builds it.
pub fn dockerfile() -> String {
    format!(
        "FROM debian:13-slim\n\
         RUN apt-get update && apt-get install -y --no-install-recommends {} && rm -rf /var/lib/apt/lists\n",
        PACKAGES.join(" ")
    )
}
