//! Restored sandboxes that wait, ready, for the tests of one process.

use std::collections::VecDeque;
use std::thread::{self, JoinHandle};

use checkpoint_registry::Checkpoint;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use sandbox_backend::background::{block_on, blocking, cores, finish};
use tokio::sync::{mpsc, oneshot};
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;
use tracing::instrument::WithSubscriber;

use crate::{Client, Error, ErrorKind, Result, Sandbox};

/// Keeps restored sandboxes ready, and hands each out once.
///
/// It refills on a thread of its own, so one in a `static` serves tests that each have a runtime.
/// Dropping it removes the sandboxes that were not taken.
#[derive(Debug)]
pub struct Pool {
    client: Client,
    requests: mpsc::UnboundedSender<Request>,
    filler: Option<JoinHandle<Result<()>>>,
}

enum Request {
    Take(oneshot::Sender<Result<Sandbox>>),
    Warm(oneshot::Sender<Result<()>>),
    Close,
}

impl Client {
    /// Begins to restore `size` sandboxes from the checkpoint, and another for each that is taken.
    pub fn pool(&self, checkpoint: &Checkpoint, size: usize) -> Pool {
        let (requests, inbox) = mpsc::unbounded_channel();
        let keep = keep_filled(self.clone(), checkpoint.clone(), size, inbox);
        let keep = keep.in_current_span().with_current_subscriber();
        // Without its thread the channel is closed, and each request says so.
        let filler =
            thread::Builder::new().name("sandkeep-pool".to_owned()).spawn(|| block_on(keep));
        Pool { client: self.clone(), requests, filler: filler.ok() }
    }
}

impl Pool {
    /// A sandbox that nobody has used, which is removed when it is dropped.
    ///
    /// If none is ready, this waits for a restore, and fails if that does.
    pub async fn take(&self) -> Result<Sandbox> {
        self.ask(Request::Take).await
    }

    /// Waits until the pool is full, or a restore fails.
    pub async fn warm(&self) -> Result<()> {
        self.ask(Request::Warm).await
    }

    /// Removes the sandboxes that were not taken, and waits until they are gone.
    pub async fn close(mut self) {
        let _ = self.begin_closing().await;
    }

    async fn ask<T>(&self, request: fn(oneshot::Sender<Result<T>>) -> Request) -> Result<T> {
        let (reply, answer) = oneshot::channel();
        let _ = self.requests.send(request(reply));
        let stopped = "the pool's thread is not running; check the limits on threads and files";
        answer.await.map_err(|_| Error::new(ErrorKind::Io, stopped))?
    }

    fn begin_closing(&mut self) -> impl Future<Output = Result<()>> + use<> {
        let _ = self.requests.send(Request::Close);
        let (filler, unsettled) = (self.filler.take(), self.client.home.removals.begin(None));
        finish(async move {
            // Not on the runtime's thread, where the removals that the filler waits for must run.
            let joined = blocking(move || Ok::<_, Error>(filler.map(JoinHandle::join))).await;
            drop(unsettled);
            joined.map(drop)
        })
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        if self.filler.is_some() {
            drop(self.begin_closing());
        }
    }
}

async fn keep_filled(
    client: Client,
    checkpoint: Checkpoint,
    size: usize,
    mut inbox: mpsc::UnboundedReceiver<Request>,
) -> Result<()> {
    let cores = cores();
    let mut stock = Stock::default();
    let mut restores = FuturesUnordered::new();
    loop {
        stock.hand_out(size);
        while restores.len() < stock.restores_wanted(size, cores) {
            restores.push(client.factory.restore_spare(&checkpoint));
        }
        tokio::select! {
            request = inbox.recv() => match request {
                Some(Request::Take(taker)) => stock.asked().takers.push_back(taker),
                Some(Request::Warm(watcher)) => stock.asked().watchers.push(watcher),
                Some(Request::Close) | None => return Ok(()),
            },
            Some(restored) = restores.next() => stock.receive(restored),
        }
    }
}

/// What is ready, and who waits.
#[derive(Default)]
struct Stock {
    ready: VecDeque<Ready>,
    takers: VecDeque<oneshot::Sender<Result<Sandbox>>>,
    watchers: Vec<oneshot::Sender<Result<()>>>,
    /// Set until the next request, so that a restore that cannot work is not tried without end.
    has_failed: bool,
}

struct Ready {
    /// Watched all along, so that handing a sandbox out needs no call to the backend.
    ended: AbortOnDropHandle<Result<Option<i32>>>,
    sandbox: Sandbox,
}

impl Stock {
    fn asked(&mut self) -> &mut Self {
        self.has_failed = false;
        self.ready.retain(|ready| !ready.ended.is_finished());
        self
    }

    fn receive(&mut self, restored: Result<Sandbox>) {
        self.takers.retain(|taker| !taker.is_closed());
        match restored {
            Ok(sandbox) => {
                let handle = sandbox.handle();
                let ended =
                    AbortOnDropHandle::new(tokio::spawn(async move { handle.wait().await }));
                self.ready.push_back(Ready { ended, sandbox });
            }
            Err(error) => {
                tracing::warn!("a pool cannot refill: {error}");
                self.has_failed = true;
                for watcher in self.watchers.drain(..) {
                    let _ = watcher.send(Err(error.clone()));
                }
                if let Some(taker) = self.takers.pop_front() {
                    let _ = taker.send(Err(error));
                }
            }
        }
    }

    fn hand_out(&mut self, size: usize) {
        self.takers.retain(|taker| !taker.is_closed());
        let count = self.ready.len().min(self.takers.len());
        for (taker, ready) in self.takers.drain(..count).zip(self.ready.drain(..count)) {
            let _ = taker.send(Ok(ready.sandbox));
        }
        if self.ready.len() >= size {
            for watcher in self.watchers.drain(..) {
                let _ = watcher.send(Ok(()));
            }
        }
    }

    /// Each taker has a restore of its own, as it would with no pool. Spares get the idle cores.
    fn restores_wanted(&self, size: usize, cores: usize) -> usize {
        let spares = if self.has_failed { 0 } else { size.saturating_sub(self.ready.len()) };
        self.takers.len() + spares.min(cores.saturating_sub(self.takers.len()))
    }
}
