//! Ctrl-C and its kin: the first asks for a clean end, and the second leaves at once.

use std::io;
use std::time::Duration;

use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::oneshot;

use crate::ui::Ui;

/// Yields the exit code that the first signal calls for.
pub(crate) fn watch(ui: Ui) -> io::Result<oneshot::Receiver<u8>> {
    // A runtime of its own, which still listens while the main one shuts down.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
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
        ui.clear();
        runtime.spawn(async move {
            tokio::time::sleep(Duration::from_secs(1)).await;
            ui.note("cleaning up; interrupt again to leave that to `sandkeep prune`");
        });
        std::process::exit(runtime.block_on(next()).into())
    })?;
    Ok(receiver)
}
