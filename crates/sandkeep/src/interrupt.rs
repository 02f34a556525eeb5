//! Ctrl-C and other signals: the first asks for a clean end, and the second leaves at once.

use std::io;
use std::time::Duration;

use host_system::signals::interrupts;
use tokio::sync::oneshot;

use crate::ui::Ui;

/// Yields the exit code that the first signal calls for.
pub(crate) fn watch(ui: Ui) -> io::Result<oneshot::Receiver<u8>> {
    // A runtime of its own, which still listens while the main one shuts down.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let mut next = {
        let _context = runtime.enter();
        interrupts()?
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
