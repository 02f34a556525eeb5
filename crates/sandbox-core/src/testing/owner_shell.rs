//! A small shell process that owns a sandbox while no test does, and removes it in the end.

use std::ffi::OsString;
use std::fs::File;
use std::process::Stdio;
use std::time::Duration;

use host_system::process::{HAS_SHELL, lasting_shell};
use sandbox_backend::lacks;

use crate::{Error, ErrorKind, Result, Sandbox};

/// Refuses early on a system that can have no such shell.
pub(super) fn check_system() -> Result<()> {
    let message = "on Windows no sandbox can wait for another process; restore one for each test";
    HAS_SHELL.then_some(()).ok_or_else(|| Error::new(ErrorKind::Unsupported, message))
}

/// The command that runs `script` with `arguments`, and after those the text of the removal.
pub(super) async fn owner_shell(
    sandbox: &Sandbox,
    script: &str,
    arguments: &[OsString],
    removal: Option<String>,
) -> Result<async_process::Command> {
    let unable = || lacks(&*sandbox.backend, "remove a sandbox once this process has ended");
    let removal = removal.ok_or_else(unable)?;
    let id = sandbox.instance().record.id;
    let folder = sandbox.home.store(move |store| Ok(store.owner_folder(id))).await?;
    let ownership = File::open(&folder).and_then(|file| file.lock_shared().map(|()| file));

    let mut command = lasting_shell(script, "sandkeep-pool")?;
    command.args(arguments).arg(removal).current_dir("/");
    let mut command = async_process::Command::from(command);
    command.stdin(ownership.map_err(Error::at(&folder))?);
    // A test runner waits for the test's pipes to close.
    command.stdout(Stdio::null()).stderr(Stdio::null());
    Ok(command)
}

/// Rounded up, and small enough for any shell's arithmetic.
pub(super) fn whole_seconds(duration: Duration) -> OsString {
    duration.as_millis().div_ceil(1000).try_into().unwrap_or(i32::MAX).to_string().into()
}
