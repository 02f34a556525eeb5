//! A caller that has a runtime of its own, and may give up half-way.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::mpsc;
use std::task::Poll;
use std::thread;
use std::time::Duration;

/// Far more than any step needs, since the scripted msb answers at once or never.
const HANG: Duration = Duration::from_secs(120);

/// Drops `work` when it has had to wait that many times.
pub(crate) async fn give_up<T>(
    mut waits: Option<usize>,
    work: impl Future<Output = T>,
) -> Option<T> {
    let mut work = pin!(work);
    poll_fn(|context| match (work.as_mut().poll(context), &mut waits) {
        (Poll::Ready(result), _) => Poll::Ready(Some(result)),
        (Poll::Pending, Some(0)) => Poll::Ready(None),
        (Poll::Pending, left) => {
            *left = left.map(|left| left - 1);
            Poll::Pending
        }
    })
    .await
}

/// On a runtime of its own, whose end waits for whatever a cancelled step left going.
pub(crate) fn run<T>(work: impl Future<Output = T>) -> T {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let result = runtime.block_on(async { tokio::time::timeout(HANG, work).await });
    // On another thread, so that work which never ends fails the test.
    let (ended, end) = mpsc::channel();
    thread::spawn(move || {
        drop(runtime);
        ended.send(())
    });
    end.recv_timeout(HANG).expect("background work hangs");
    result.expect("a step hangs")
}
