//! Local ports that lead to a pod through the API server, with one WebSocket for each connection.

use std::net::SocketAddr;
use std::pin::pin;
use std::time::Duration;

use futures_util::StreamExt;
use kube::core::Request;
use sandbox_backend::host::local_address;
use sandbox_backend::{Error, ErrorKind, Forwarding, Instance, Result};
use sandbox_spec::Port;
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_util::io::ReaderStream;

use crate::cluster::Cluster;
use crate::pods::{Place, RETRY_PAUSE};
use crate::{Kubernetes, socket};

const DATA: u8 = 0;

/// The protocol cannot half close. So once a client has finished, this much silence ends the answer.
const LINGER: Duration = Duration::from_secs(2);

/// Each stream begins with the port's number.
const PREAMBLE: usize = 2;

impl Kubernetes {
    pub(crate) async fn open_ports(&self, sandbox: &Instance) -> Result<Forwarding> {
        kubernetes_api::check(&sandbox.record.config).map_err(crate::unsupported)?;
        let (mut addresses, mut tasks) = (Vec::new(), JoinSet::new());
        for port in &sandbox.record.config.ports {
            let listener = listen(port).await?;
            let chosen = port.on_host_port(listener.local_addr()?.port());
            addresses.push((*port, local_address(&chosen)?));
            tasks.spawn(serve(
                listener,
                self.cluster.clone(),
                Place::of(sandbox)?.pod,
                port.guest.get(),
            ));
        }
        Ok(Forwarding::new(addresses, tasks))
    }
}

async fn listen(port: &Port) -> Result<TcpListener> {
    let address = SocketAddr::new(port.bind, port.host.map_or(0, Into::into));
    TcpListener::bind(address).await.map_err(|cause| match cause.kind() {
        std::io::ErrorKind::AddrInUse => {
            let message = format!("{address} is in use; free it, or choose another host port");
            Error::new(ErrorKind::PortInUse, message)
        }
        _ => Error::from(cause).context(format_args!("cannot listen on {address}")),
    })
}

async fn serve(listener: TcpListener, cluster: Cluster, pod: String, port: u16) {
    let mut connections = JoinSet::new();
    loop {
        while connections.try_join_next().is_some() {}
        let Ok((near, _)) = listener.accept().await else {
            // Most likely this process is out of descriptors for now.
            tokio::time::sleep(RETRY_PAUSE).await;
            continue;
        };
        let carried = carry(near, cluster.clone(), pod.clone(), port);
        connections.spawn(async move {
            if let Err(error) = carried.await {
                tracing::warn!("cannot forward a connection to port {port}: {error}");
            }
        });
    }
}

/// Only a failure to reach the pod is an error. Either end may hang up as it likes.
async fn carry(near: TcpStream, cluster: Cluster, pod: String, port: u16) -> Result<()> {
    let far = cluster.call(async move |pods| {
        let request = Request::new(pods.resource_url()).portforward(&pod, &[port]);
        pods.into_client().connect(request.map_err(kube::Error::BuildRequest)?).await
    });
    let (mut sender, mut incoming) = socket::split(far.await?);
    near.set_nodelay(true)?;
    let (questions, mut answers) = near.into_split();
    let questions = ReaderStream::with_capacity(questions, 64 << 10);
    let questions =
        questions.scan((), |(), piece| std::future::ready(piece.ok().map(|it| (DATA, it))));

    let asked = tokio::sync::Notify::new();
    let ask = async {
        sender.send_all(questions).await;
        asked.notify_one();
        std::future::pending().await
    };
    let answer = async {
        let (mut is_asking, mut unseen) = (true, PREAMBLE);
        let mut has_asked = pin!(asked.notified());
        loop {
            let frame = tokio::select! {
                frame = incoming.next() => frame,
                () = &mut has_asked, if is_asking => {
                    is_asking = false;
                    continue;
                }
                () = tokio::time::sleep(LINGER), if !is_asking => None,
            };
            let Some(Ok((stream, bytes))) = frame else { return };
            if stream == DATA {
                let skipped = unseen.min(bytes.len());
                unseen -= skipped;
                if answers.write_all(&bytes[skipped..]).await.is_err() {
                    return;
                }
            }
        }
    };
    tokio::select! {
        () = ask => {}
        () = answer => {}
    }
    Ok(())
}
