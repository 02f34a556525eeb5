//! Listeners on a bridge that carry chosen containers' connections to the same port of the loopback.

use std::collections::BTreeMap;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use sandbox_backend::{Error, ErrorKind, Instance, Result};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;

use crate::Docker;

/// An address can be bound once, so all of this process's guests share its relay.
static RELAYS: Mutex<BTreeMap<SocketAddr, Guests>> = Mutex::new(BTreeMap::new());

/// Those whom a relay admits. Each has a receiver, and the relay closes with the last.
type Guests = watch::Sender<Vec<Weak<Guest>>>;

pub(super) struct Guest {
    docker: Docker,
    container: Instance,
}

/// Admits one guest to one relay until it is dropped.
pub(super) struct Pass {
    _guest: Arc<Guest>,
    _keeps_open: watch::Receiver<Vec<Weak<Guest>>>,
}

impl Guest {
    pub(super) fn new(docker: Docker, container: Instance) -> Arc<Self> {
        Arc::new(Self { docker, container })
    }

    /// Asked for each connection: a container that stops gives its address to the next that starts.
    async fn has_address(&self, address: IpAddr) -> Result<bool> {
        Ok(self.docker.inspect(&self.container).await?.has_address(address))
    }
}

/// `None` if the server listens on every address, and so needs no relay.
pub(super) fn admit(guest: &Arc<Guest>, address: SocketAddr) -> Result<Option<Pass>> {
    let mut relays = relays();
    let guests = match relays.get(&address) {
        Some(guests) => guests.clone(),
        None => {
            let Some(listener) = listen(address)? else { return Ok(None) };
            let guests = Guests::default();
            tokio::spawn(serve(listener, address, guests.clone()));
            relays.insert(address, guests.clone());
            guests
        }
    };
    guests.send_modify(|all| {
        all.retain(|other| other.strong_count() > 0);
        all.push(Arc::downgrade(guest));
    });
    Ok(Some(Pass { _guest: guest.clone(), _keeps_open: guests.subscribe() }))
}

fn relays() -> MutexGuard<'static, BTreeMap<SocketAddr, Guests>> {
    RELAYS.lock().unwrap_or_else(PoisonError::into_inner)
}

fn listen(address: SocketAddr) -> Result<Option<TcpListener>> {
    let is_taken = |cause: &io::Error| cause.kind() == io::ErrorKind::AddrInUse;
    // Only a listener on every address holds this one too.
    let is_everywhere = || {
        let unusual = (Ipv4Addr::new(127, 83, 75, 1), address.port());
        std::net::TcpListener::bind(unusual).is_err_and(|cause| is_taken(&cause))
    };
    match std::net::TcpListener::bind(address) {
        Ok(listener) => {
            listener.set_nonblocking(true)?;
            Ok(Some(TcpListener::from_std(listener)?))
        }
        Err(cause) if is_taken(&cause) && is_everywhere() => Ok(None),
        Err(cause) if is_taken(&cause) => {
            let message = format!(
                "another process listens at {address}, where the guest would call; \
                 give each process a host port, or a network, of its own"
            );
            Err(Error::new(ErrorKind::PortInUse, message))
        }
        Err(cause) => Err(Error::from(cause).context(format_args!("cannot listen at {address}"))),
    }
}

async fn serve(listener: TcpListener, address: SocketAddr, guests: Guests) {
    loop {
        tokio::select! {
            accepted = listener.accept() => match accepted {
                Ok((stream, peer)) => {
                    let admitted = guests.borrow().iter().filter_map(Weak::upgrade).collect();
                    tokio::spawn(carry(stream, peer.ip(), admitted, address.port()));
                }
                // As when files run out, which trying again at once would not fix.
                Err(_) => tokio::time::sleep(Duration::from_millis(50)).await,
            },
            () = guests.closed() => {
                // Under the lock, so that the next guest finds either this relay or a free address.
                let mut relays = relays();
                if guests.is_closed() {
                    relays.remove(&address);
                    return drop(listener);
                }
            }
        }
    }
}

async fn carry(
    mut caller: TcpStream,
    peer: IpAddr,
    admitted: Vec<Arc<Guest>>,
    port: u16,
) -> io::Result<()> {
    if !is_among(peer, admitted).await {
        tracing::warn!("{peer} called the host port {port}, and was turned away");
        return Ok(());
    }
    // A server on `localhost` may have either.
    let loopbacks: [SocketAddr; 2] =
        [(Ipv4Addr::LOCALHOST, port).into(), (Ipv6Addr::LOCALHOST, port).into()];
    let mut server = TcpStream::connect(&loopbacks[..]).await.inspect_err(|_| {
        tracing::warn!("a guest called the host port {port}, where nothing listens");
    })?;
    caller.set_nodelay(true)?;
    server.set_nodelay(true)?;
    tokio::io::copy_bidirectional(&mut caller, &mut server).await.map(drop)
}

async fn is_among(peer: IpAddr, guests: Vec<Arc<Guest>>) -> bool {
    for guest in guests {
        if guest.has_address(peer).await.unwrap_or(false) {
            return true;
        }
    }
    false
}
