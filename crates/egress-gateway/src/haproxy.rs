//! The proxy for ports 80 and 443, which checks names, and opens TLS for the secrets' hosts alone.
//!
//! A connection is allowed once it has a `txn.mark`, which tells the kernel by which rule.

use ipnet::IpNet;

use crate::RESOLVER;
use crate::guest::placeholder;
use crate::walls::{ADDRESS_MARK, HTTP, HTTPS, Walls, listener, secret_hosts};

/// `egress-probe` knows the gateway's own replies by the words in their bodies.
const SETTINGS: &str = r#"global
  log fd@3 format raw local0
  nbthread 1
  maxconn 4096
  noreuseport
  stats socket /run/gateway/haproxy.sock expose-fd listeners
  tune.bufsize 65536
  tune.h2.be.initial-window-size 4194304
  tune.h2.fe.initial-window-size 1048576
  tune.ssl.cachesize 256
  lua-load /run/gateway/actions.lua
defaults
  log global
  option logasap
  option dontlognull
  option splice-auto
  retries 0
  timeout connect 30s
  timeout client 24d
  timeout server 24d
  timeout client-fin 1h
  timeout server-fin 1h
  http-error status 403 content-type text/plain string "denied by the Sandkeep gateway\n"
  http-error status 502 content-type text/plain string "the Sandkeep gateway got no answer from the server\n"
  http-error status 503 content-type text/plain string "the Sandkeep gateway got no answer: the server is down, or its certificate is not trusted\n""#;

const ALLOWED: &str = "{ var(txn.mark) -m found }";
const RESOLVED: &str = "{ var(txn.address) -m found }";

/// Patterns of one family can match addresses of the other.
const IS_IPV6: &str = "{ var(txn.address) -m sub : }";

impl Walls<'_> {
    pub(crate) fn haproxy(&self) -> Vec<String> {
        let resolver = self.surroundings.alias_resolver.unwrap_or(RESOLVER.into());
        // HAProxy gives up on a reply that was cut short, so it takes all that dnsmasq passes on.
        let lookups =
            vec![format!("nameserver own {resolver}:53"), "accepted_payload_size 1232".to_owned()];
        let mut sections = vec![
            ("resolvers guest", lookups),
            ("listen plain", self.plain()),
            ("listen tls", self.tls()),
        ];
        if !self.config.secrets.is_empty() {
            let inner = vec!["server inner /run/gateway/inner.sock".to_owned()];
            sections.extend([("backend inner", inner), ("listen opened", self.opened())]);
        }
        let sections = sections.into_iter().flat_map(|(head, body)| {
            [head.to_owned()].into_iter().chain(body.into_iter().map(|line| format!("  {line}")))
        });
        [SETTINGS.to_owned()].into_iter().chain(sections).collect()
    }

    /// Each request on a connection can name another host.
    fn plain(&self) -> Vec<String> {
        let mut lines = self.listening(HTTP);
        lines.push("mode http".to_owned());
        lines.push("http-request set-var(txn.name) req.hdr(host),host_only,lower".to_owned());
        lines.extend(self.address_acls(HTTP));
        lines.extend(self.judging("http-request", HTTP));
        lines.extend(forwarding_requests());
        lines.push(format!("server origin 0.0.0.0:{HTTP}"));
        lines
    }

    fn tls(&self) -> Vec<String> {
        let verb = "tcp-request content";
        let mut lines = self.listening(HTTPS);
        lines.push("tcp-request inspect-delay 5s".to_owned());
        lines.push(format!(
            "{verb} set-var(txn.name) req.ssl_sni,lower if {{ req.ssl_hello_type 1 }}"
        ));
        lines.extend(self.secret_acl());
        lines.extend(self.address_acls(HTTPS));
        // What came here only for the secrets' sake goes on to where it was headed.
        lines.extend([
            format!("{verb} set-var(txn.address) dst if !is_secret !{{ dst ::1 }}"),
            format!("{verb} set-var(txn.mark) int({ADDRESS_MARK}) if is_open4"),
        ]);
        if !self.is_open {
            lines.push(format!("{verb} unset-var(txn.address) unless {ALLOWED}"));
        }
        lines.extend(self.judging(verb, HTTPS));
        lines.extend([
            format!("{verb} use-service lua.refuse unless {ALLOWED}"),
            format!("{verb} reject unless {RESOLVED}"),
            format!("{verb} set-dst var(txn.address)"),
            format!("{verb} set-bc-mark var(txn.mark)"),
        ]);
        lines.extend(
            (!self.config.secrets.is_empty()).then(|| "use_backend inner if is_secret".into()),
        );
        lines.push(format!("server origin 0.0.0.0:{HTTPS}"));
        lines
    }

    /// It listens on a file of the gateway's own, which the guest cannot reach.
    fn opened(&self) -> Vec<String> {
        let mut lines = vec![
            "bind /run/gateway/inner.sock ssl crt /run/gateway/leaf.pem alpn h2,http/1.1".into(),
            log_format(HTTPS),
            "mode http".to_owned(),
            "http-request set-var(txn.name) req.hdr(host),host_only,lower".to_owned(),
        ];
        lines.extend(self.secret_acl());
        // The reply to a TRACE is its request.
        lines.push("http-request deny if !is_secret || { method TRACE }".to_owned());
        lines.extend(self.address_acls(HTTPS));
        lines.extend(self.judging("http-request", HTTPS));
        lines.extend(forwarding_requests());
        lines.push("http-request set-log-level silent".to_owned());
        for (index, secret) in self.config.secrets.iter().enumerate() {
            lines.extend(secret.hosts().iter().map(|host| {
                let is_host = format!("{{ var(txn.name) -i -m str {host} }}");
                format!("http-request lua.swap {index} {} if {is_host}", placeholder(secret))
            }));
        }
        // The server is offered what the client chose, as it would be with nothing between them.
        let server = format!(
            "0.0.0.0:{HTTPS} ssl verify required ca-file /run/gateway/roots.pem sni var(txn.name)"
        );
        lines.extend([
            "use-server multiplexed if { fc_http_major 2 }".to_owned(),
            format!("server multiplexed {server} alpn h2,http/1.1 weight 0"),
            format!("server origin {server} alpn http/1.1"),
        ]);
        lines
    }

    fn listening(&self, port: u16) -> Vec<String> {
        let mut lines = vec![format!("bind 127.0.0.1:{}", listener(port))];
        lines.extend(self.surroundings.has_ipv6.then(|| format!("bind [::1]:{}", listener(port))));
        lines.push(log_format(port));
        lines
    }

    fn secret_acl(&self) -> Vec<String> {
        let hosts = secret_hosts(&self.config.secrets).into_iter();
        let lines = hosts.map(|host| format!("acl is_secret var(txn.name) -m str {host}"));
        ["acl is_secret always_false".to_owned()].into_iter().chain(lines).collect()
    }

    fn address_acls(&self, port: u16) -> Vec<String> {
        let open = network_acls("is_open", &self.networks_on(port));
        [open, network_acls("is_reserved", &self.closed())].concat()
    }

    /// From `txn.name` to `txn.address` and `txn.mark`, whatever address the guest dialled.
    fn judging(&self, verb: &str, port: u16) -> Vec<String> {
        let mut lines = Vec::new();
        let mark = |mark: u32, condition: &str| {
            format!("{verb} set-var(txn.mark,ifnotexists) int({mark}) if {condition}")
        };
        for name in self.names_on(port) {
            let mut condition = format!("{{ var(txn.name) -m str {} }}", name.domain);
            if name.has_subdomains {
                condition += &format!(" || {{ var(txn.name) -m end .{} }}", name.domain);
            }
            lines.push(mark(name.mark(), &condition));
        }
        lines.extend(self.is_open.then(|| mark(ADDRESS_MARK, "TRUE")));
        lines.extend([
            format!("{verb} do-resolve(txn.address,guest,ipv4) var(txn.name) if {ALLOWED} !{RESOLVED}"),
            format!(
                "{verb} unset-var(txn.mark) if is_reserved4 !is_open4 !{IS_IPV6} || is_reserved6 !is_open6 {IS_IPV6}"
            ),
        ]);
        lines
    }
}

fn forwarding_requests() -> [String; 4] {
    [
        format!("http-request deny if !{ALLOWED} || {{ method CONNECT }}"),
        format!("http-request deny status 503 unless {RESOLVED}"),
        "http-request set-dst var(txn.address)".to_owned(),
        "http-request set-bc-mark var(txn.mark)".to_owned(),
    ]
}

/// Declares `NAME4` and `NAME6`, which say whether `txn.address` is in one of the networks.
fn network_acls(name: &str, networks: &[IpNet]) -> Vec<String> {
    let empty = [4, 6].map(|version| format!("acl {name}{version} always_false"));
    let lines = networks.iter().map(|network| {
        let version = if network.addr().is_ipv4() { 4 } else { 6 };
        format!("acl {name}{version} var(txn.address) -m ip {network}")
    });
    empty.into_iter().chain(lines).collect()
}

/// The name is the guest's own text, so it is logged in hex.
fn log_format(port: u16) -> String {
    format!(
        r#"log-format "proxy {port} %[var(txn.mark)] %[var(txn.address)] %[dst] %[var(txn.name),bytes(0,253),hex]""#
    )
}
