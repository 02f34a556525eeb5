//! The host's side of a check, when the host is this machine.

use std::io;
use std::net::Ipv4Addr;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use egress_probe::{Action, Dial, Gap, Listener, Plan, Probe, Sighting, Transcript};
use futures_util::future::join_all;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream, lookup_host};
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

const FIRST_BYTES: usize = 512;

/// Listens on loopback until it is dropped.
pub(super) struct LocalListener {
    port: u16,
    heard: Arc<Mutex<Transcript>>,
    _server: AbortOnDropHandle<()>,
}

impl LocalListener {
    pub(super) async fn start(probe: &Probe) -> Result<Self, Gap> {
        let mut gap = Gap::failed("the guest is allowed every port of the host");
        for port in probe.listener_ports() {
            match TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await {
                Ok(socket) => {
                    let heard = Arc::default();
                    let server = tokio::spawn(serve(socket, Arc::clone(&heard)));
                    return Ok(Self { port, heard, _server: AbortOnDropHandle::new(server) });
                }
                Err(cause) => gap = Gap::failed(cause),
            }
        }
        Err(gap)
    }

    pub(super) fn listener(&self) -> Listener {
        Listener::on_loopback(self.port)
    }

    pub(super) async fn arrivals(&self, plan: &Plan) -> Transcript {
        dial_all(plan, plan.listener_controls()).await;
        self.heard.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

async fn serve(socket: TcpListener, heard: Arc<Mutex<Transcript>>) {
    let mut answers = JoinSet::new();
    while let Ok((stream, _)) = socket.accept().await {
        answers.spawn(answer(stream, heard.clone()));
    }
}

/// The request is noted before the reply, so a dial that has ended is on record.
async fn answer(mut stream: TcpStream, heard: Arc<Mutex<Transcript>>) -> io::Result<()> {
    let mut line = Vec::new();
    BufReader::new((&mut stream).take(FIRST_BYTES as u64)).read_until(b'\n', &mut line).await?;
    heard.lock().unwrap_or_else(PoisonError::into_inner).heard(&line);
    stream.write_all(b"heard\n").await
}

pub(super) async fn dial_all(plan: &Plan, dials: impl Iterator<Item = Dial>) -> Transcript {
    let dials: Vec<_> = dials.collect();
    let results = join_all(dials.iter().map(|dial| attempt(&dial.action, plan.timeout()))).await;
    let mut transcript = Transcript::default();
    for (dial, result) in dials.iter().zip(results) {
        transcript.saw(dial.id, result.unwrap_or_else(Sighting::from));
    }
    transcript
}

async fn attempt(action: &Action, limit: Duration) -> io::Result<Sighting> {
    match action {
        Action::Connect { host, port, request, .. } => {
            let mut stream = timeout(limit, TcpStream::connect((host.as_str(), *port))).await??;
            let mut reply = Vec::with_capacity(FIRST_BYTES);
            // The handshake has shown the peer to be up, whatever becomes of the exchange.
            let _ = timeout(limit, async {
                stream.write_all(request).await?;
                stream.read_buf(&mut reply).await
            })
            .await;
            Ok(Sighting::Connected(reply))
        }
        Action::Resolve { name, .. } => {
            let mut addresses = timeout(limit, lookup_host((name.as_str(), 0))).await??;
            Ok(addresses
                .next()
                .map_or(Sighting::NoSuchName, |found| Sighting::Resolved(found.ip())))
        }
        _ => Err(io::ErrorKind::Unsupported.into()),
    }
}
