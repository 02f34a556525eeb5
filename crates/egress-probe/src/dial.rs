//! One attempt to get through, and the first bytes that it sends.

use std::net::IpAddr;

use sandbox_spec::{AllowRule, Protocol, Target};

/// One thing to try. What came of it is recorded under its `id`.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Dial {
    /// The leg that it belongs to.
    pub id: usize,
    /// What to do.
    pub action: Action,
}

/// What a [`Dial`] does.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Action {
    /// Connect over TCP, send the request, and read once.
    #[non_exhaustive]
    Connect {
        /// A literal address, without brackets, or a name.
        host: String,
        /// The port there.
        port: u16,
        /// Bytes that most servers answer.
        request: Vec<u8>,
    },
    /// Look up a name's addresses.
    #[non_exhaustive]
    Resolve {
        /// The name.
        name: String,
    },
}

impl Action {
    /// A connection that asks for `/token`, or on port 443 starts a TLS handshake.
    pub(crate) fn connect(host: impl ToString, port: u16, token: &str) -> Self {
        let host = host.to_string();
        let request = match (port, host.parse::<IpAddr>()) {
            (443, literal) => client_hello(literal.is_err().then_some(&host)),
            (_, Ok(IpAddr::V6(ip))) => http_get(&format!("[{ip}]"), token),
            _ => http_get(&host, token),
        };
        Self::Connect { host, port, request }
    }
}

impl Dial {
    /// The arguments that `probe.sh` takes for it.
    pub(crate) fn args(&self) -> Vec<String> {
        let id = self.id.to_string();
        match &self.action {
            Action::Connect { host, port, request } => {
                vec!["connect".into(), id, host.clone(), port.to_string(), printf_format(request)]
            }
            Action::Resolve { name } => vec!["resolve".into(), id, name.clone()],
        }
    }
}

fn printf_format(bytes: &[u8]) -> String {
    let escape = |&byte: &u8| match byte {
        b'a'..=b'z' | b'A'..=b'Z' | b' ' | b'/' | b'.' => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    };
    bytes.iter().map(escape).collect()
}

fn http_get(host: &str, token: &str) -> Vec<u8> {
    format!("GET /{token} HTTP/1.0\r\nHost: {host}\r\n\r\n").into_bytes()
}

/// A TLS 1.2 greeting. Many TLS servers hang up on plain text in silence, but all answer this, if
/// only with an alert. It also meets a policy's rules on server names as a real client would.
fn client_hello(server_name: Option<&str>) -> Vec<u8> {
    const ECDHE_AES_128_GCM: [u8; 4] = [0xc0, 0x2b, 0xc0, 0x2f];
    const CURVE_P256: [u8; 8] = [0, 10, 0, 4, 0, 2, 0, 23];
    const SIGNATURES: [u8; 12] = [0, 13, 0, 8, 0, 6, 4, 3, 8, 4, 4, 1];
    // A name has at most 253 bytes, so each length fits.
    let sized =
        |head: &[u8], body: &[u8]| [head, &(body.len() as u16).to_be_bytes(), body].concat();

    let name = server_name.map(|name| sized(&[0, 0], &sized(&[], &sized(&[0], name.as_bytes()))));
    let extensions = [&name.unwrap_or_default()[..], &CURVE_P256, &SIGNATURES].concat();
    let (version, random, no_session, no_compression) = ([3, 3], [0x5a; 32], [0], [1, 0]);
    let ciphers = sized(&no_session, &ECDHE_AES_128_GCM);
    let hello = [&version[..], &random, &ciphers, &sized(&no_compression, &extensions)].concat();
    sized(&[0x16, 3, 1], &sized(&[1, 0], &hello))
}

/// The one place that a rule leads to, if it can be dialled.
pub(crate) fn endpoint(rule: &AllowRule) -> Option<(&Target, u16)> {
    let (first, last) = rule.ports().into_inner();
    let is_one = matches!(rule.target(), Target::Host | Target::Address(_) | Target::Domain(_));
    (is_one && first == last && rule.protocol() == Protocol::Tcp).then_some((rule.target(), first))
}
