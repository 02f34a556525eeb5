//! Carries local ports to a guest that publishes none.

use std::io;
use std::net::{IpAddr, SocketAddr};

use sandbox_backend::spec::{Port, Protocol};
use sandbox_backend::{Error, ErrorKind, Forwarding, Result};
use tokio::net::{TcpListener, TcpStream, UdpSocket};
use tokio::task::JoinSet;

pub(crate) async fn open(ports: &[Port], guest: IpAddr) -> Result<Forwarding> {
    let (mut addresses, mut tasks) = (Vec::new(), JoinSet::new());
    for port in ports {
        let near = SocketAddr::new(port.bind, port.host.map_or(0, Into::into));
        let far = SocketAddr::new(guest, port.guest.get());
        let taken = |cause| Error::of(ErrorKind::PortInUse, cause).context(near);
        if port.protocol == Protocol::Udp {
            let socket = UdpSocket::bind(near).await.map_err(taken)?;
            addresses.push((*port, socket.local_addr()?));
            tasks.spawn(carry_datagrams(socket, far));
        } else {
            let listener = TcpListener::bind(near).await.map_err(taken)?;
            addresses.push((*port, listener.local_addr()?));
            tasks.spawn(carry_streams(listener, far));
        }
    }
    Ok(Forwarding::new(addresses, tasks))
}

async fn carry_streams(listener: TcpListener, far: SocketAddr) -> io::Result<()> {
    loop {
        let (mut near, _) = listener.accept().await?;
        tokio::spawn(async move {
            tokio::io::copy_bidirectional(&mut near, &mut TcpStream::connect(far).await?).await
        });
    }
}

/// An answer goes to whoever wrote last.
async fn carry_datagrams(near: UdpSocket, far: SocketAddr) -> io::Result<()> {
    let onward = UdpSocket::bind("0.0.0.0:0").await?;
    let (mut question, mut answer, mut asker) = (vec![0; 64 << 10], vec![0; 64 << 10], far);
    loop {
        tokio::select! {
            Ok((count, from)) = near.recv_from(&mut question) => {
                asker = from;
                onward.send_to(&question[..count], far).await?
            }
            Ok(count) = onward.recv(&mut answer) => near.send_to(&answer[..count], asker).await?,
        };
    }
}
