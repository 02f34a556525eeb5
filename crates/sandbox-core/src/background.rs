//! Work that must not block the runtime, and work that must end even if its caller does not.

use std::hash::{BuildHasher, RandomState};
use std::num::NonZeroUsize;
use std::thread::{self, JoinHandle};
use std::time::{Duration, SystemTime};

use checkpoint_registry::Id;
use tokio::runtime::{Builder, Handle};
use tokio::sync::oneshot;
use tracing::Instrument;
use tracing::instrument::WithSubscriber;

use crate::{Error, ErrorKind, Result};

/// Runs `work` to its end on a thread and runtime of its own, whether or not the result is awaited.
///
/// The caller's runtime waits for it as it shuts down. Without a runtime, this call waits.
pub(crate) fn finish<T: Send + 'static>(
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> impl Future<Output = Result<T>> + Send + 'static {
    let (sender, receiver) = oneshot::channel();
    let work = work.in_current_span().with_current_subscriber();
    let thread = thread::Builder::new().name("sandkeep".to_owned()).spawn(move || {
        let runtime = Builder::new_current_thread().enable_all().build();
        let _ =
            sender.send(runtime.map_err(Error::from).and_then(|runtime| runtime.block_on(work)));
    });
    let started = thread.map(|thread| {
        let waiter = JoinOnDrop(Some(thread));
        if let Ok(runtime) = Handle::try_current() {
            runtime.spawn_blocking(move || drop(waiter));
        }
    });
    async move {
        started?;
        receiver.await.map_err(|_| Error::new(ErrorKind::Backend, "a background step panicked"))?
    }
}

/// A runtime that is shutting down drops its queued tasks unrun; this one waits all the same.
struct JoinOnDrop(Option<JoinHandle<()>>);

impl Drop for JoinOnDrop {
    fn drop(&mut self) {
        let _ = self.0.take().map(JoinHandle::join);
    }
}

/// Runs a blocking call off the runtime's threads.
pub(crate) async fn blocking<T: Send + 'static, E: Into<Error> + Send + 'static>(
    call: impl FnOnce() -> Result<T, E> + Send + 'static,
) -> Result<T> {
    let result = tokio::task::spawn_blocking(call).await;
    result.map_err(|cause| Error::new(ErrorKind::Io, cause.to_string()))?.map_err(Into::into)
}

/// Fails with [`ErrorKind::Timeout`] if `work` takes longer than `limit`.
pub(crate) async fn within<T>(
    limit: Duration,
    what: &str,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    let late = |_| {
        Error::new(
            ErrorKind::Timeout,
            format!("{what} took over {limit:?}; check that the backend responds"),
        )
    };
    tokio::time::timeout(limit, work).await.map_err(late)?
}

/// std seeds this hasher from the system's random source.
pub(crate) fn nonce() -> u64 {
    RandomState::new().hash_one(SystemTime::now())
}

pub(crate) fn random_id() -> Id {
    nonce().into()
}

/// How many steps that each keep a core busy are worth running at once.
pub(crate) fn cores() -> usize {
    thread::available_parallelism().map_or(1, NonZeroUsize::get)
}
