//! Ctrl-C and its kin: the first asks for a clean end, and the second leaves at once.

use std::io;

use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::oneshot;

/// Yields the exit code that the first signal calls for.
pub(crate) fn watch() -> io::Result<oneshot::Receiver<u8>> {
    // A runtime of its own, which still listens while the main one shuts down.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    let (mut hangup, mut interrupt, mut terminate) = {
        let _context = runtime.enter();
        (
            signal(SignalKind::hangup())?,
            signal(SignalKind::interrupt())?,
            signal(SignalKind::terminate())?,
        )
    };
    let mut next = async move || {
        tokio::select! {
            _ = hangup.recv() => 129,
            _ = interrupt.recv() => 130,
            _ = terminate.recv() => 143,
        }
    };
    let (sender, receiver) = oneshot::channel();
    std::thread::Builder::new().spawn(move || {
        let _ = sender.send(runtime.block_on(next()));
        std::process::exit(runtime.block_on(next()).into())
    })?;
    Ok(receiver)
}
