//! Whether a port answers.
//!
//! Each backend's proxy accepts a connection before the guest listens, and many servers say nothing
//! until they are spoken to. So the evidence is the guest kernel's own table of sockets.

use std::net::SocketAddr;
use std::path::Path;
use std::time::Duration;

use guest_protocol::sockets;
use sandbox_backend::background::blocking;
use sandbox_backend::unless;
use sandbox_spec::Protocol;
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::{Pending, SandboxHandle, Verdict};
use crate::{Error, ErrorKind, Exec, Result};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);

/// A proxy that the guest refuses hangs up well within this.
const HOLD: Duration = Duration::from_millis(300);

const NO_LISTENER: &str = "has no listener";

impl SandboxHandle {
    pub(super) async fn await_port(&self, port: u16, pending: &Pending) -> Result<()> {
        let instance = self.instance();
        let config = &instance.record.config;
        let is_published =
            config.ports.iter().any(|it| (it.guest.get(), it.protocol) == (port, Protocol::Tcp));
        let address = if is_published { Some(self.checked_address(port).await?) } else { None };
        let shares_loopback = config.network.as_ref().is_some_and(|name| name.as_str() == "host");
        let folder = match self.backend.extras().networks {
            Some(networks) => networks.socket_tables(&instance).await?,
            None => None,
        };

        pending.note(Err(NO_LISTENER.to_owned()));
        let look = async || {
            let tables = match &folder {
                Some(folder) => read_tables(folder).await.map(Some),
                None => self.ask_for_tables(port).await,
            };
            match tables.map_err(|error| format!("could not be looked at: {error}"))? {
                Some(tables) => judge(&tables, port, shares_loopback).map(|()| true),
                None => Ok(false),
            }
        };
        match (pending.retry(look).await, address) {
            (true, None) => {}
            (true, Some(address)) => drop(pending.retry(|| connect(address)).await),
            (false, Some(address)) => pending.retry(|| hold(address)).await,
            (false, None) => {
                let message = format!(
                    "the image has no shell with which to look at port {port}; publish the port"
                );
                return Err(Error::new(ErrorKind::MissingTool, message));
            }
        }
        Ok(())
    }

    /// `None` if the guest has no means to tell.
    async fn ask_for_tables(&self, port: u16) -> Result<Option<String>> {
        let ask = Exec::system(sockets::command(port));
        let output =
            unless(ErrorKind::MissingTool, self.guest().require("list sockets", ask).await)?;
        Ok(output.map(|output| output.stdout_text().to_string()))
    }
}

async fn read_tables(folder: &Path) -> Result<String> {
    let folder = folder.to_owned();
    blocking(move || {
        let read = |file| std::fs::read_to_string(folder.join(file));
        // The files for IPv6 are missing where that is off.
        let counts = read("sockstat")? + &read("sockstat6").unwrap_or_default();
        sockets::tables_in_use(&counts).map(read).collect::<std::io::Result<String>>()
    })
    .await
}

async fn connect(address: SocketAddr) -> Result<TcpStream, String> {
    let connected = timeout(CONNECT_TIMEOUT, TcpStream::connect(address)).await;
    (connected.unwrap_or_else(|late| Err(late.into())))
        .map_err(|cause| format!("cannot be reached at {address}: {cause}"))
}

/// The only evidence from outside: the server speaks, or the proxy keeps the connection open.
async fn hold(address: SocketAddr) -> Verdict {
    match timeout(HOLD, connect(address).await?.read(&mut [0])).await {
        Ok(Ok(0) | Err(_)) => Err("hangs up on each connection".to_owned()),
        Ok(Ok(_)) | Err(_) => Ok(()),
    }
}

fn judge(tables: &str, port: u16, loopback_counts: bool) -> Verdict {
    let bound: Vec<_> = sockets::listeners(tables).filter(|it| it.port() == port).collect();
    match bound.first() {
        None => Err(NO_LISTENER.to_owned()),
        Some(_) if loopback_counts || bound.iter().any(|it| !it.ip().is_loopback()) => Ok(()),
        Some(only) => {
            Err(format!("is bound only to {}; have the server listen on 0.0.0.0", only.ip()))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn from_outside_a_proxy_that_hangs_up_is_no_answer() {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let hang_up = async { drop(listener.accept().await) };
        assert!(tokio::join!(hold(address), hang_up).0.is_err());
        assert_eq!(tokio::join!(hold(address), listener.accept()).0, Ok(()));
    }

    #[test]
    fn only_a_listener_that_others_can_reach_counts() {
        let verdict = |near: &str, state: &str| {
            let tables =
                format!("  sl  local_address rem_address   st\n 0: {near} 0:0 {state} 0:0\n");
            judge(&tables, 80, false).err().unwrap_or_default()
        };
        for near in ["00000000:0050", "020011AC:0050", "00000000000000000000000000000000:0050"] {
            assert_eq!(verdict(near, "0A"), "");
            assert_eq!(verdict(near, "06"), NO_LISTENER);
        }
        assert_eq!(verdict("00000000:0051", "0A"), NO_LISTENER);
        for (near, shown) in [
            ("0100007F:0050", "127.0.0.1"),
            ("0000000000000000FFFF00000100007F:0050", "127.0.0.1"),
            ("00000000000000000000000001000000:0050", "::1"),
        ] {
            assert!(verdict(near, "0A").starts_with(&format!("is bound only to {shown};")));
        }
    }
}
