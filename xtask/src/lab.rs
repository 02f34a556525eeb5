//! The scripts in `xtask/lab`, which give a bare Debian machine real backends.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

use crate::process::CommandExt;

/// A running lab. One that we started is taken down on drop.
pub(crate) struct Lab {
    name: &'static str,
    take_down: bool,
}

impl Lab {
    pub(crate) fn up(name: &'static str) -> Result<Self> {
        let (found, _) = script(name).arg("status").transcript()?;
        let lab = Self { name, take_down: !found.success() };
        script(name).arg("up").run().with_context(|| format!("{name} cannot start here"))?;
        Ok(lab)
    }

    pub(crate) fn name(&self) -> &'static str {
        self.name
    }

    /// A command whose arguments are a command to run in the lab.
    pub(crate) fn command(&self) -> Command {
        let mut command = script(self.name);
        command.arg("run");
        command
    }

    pub(crate) fn leave_up(&mut self) {
        self.take_down = false;
    }
}

impl Drop for Lab {
    fn drop(&mut self) {
        if self.take_down
            && let Err(error) = script(self.name).arg("down").run()
        {
            eprintln!("warning: {error:#}");
        }
    }
}

/// The msb binary from its makers' wheel, which is fetched on first use.
pub(crate) fn packaged_msb() -> Result<PathBuf> {
    Ok(script("fetch-msb").read()?.trim_end().into())
}

fn script(name: &str) -> Command {
    let mut command = Command::new("python3");
    command.arg("-B").arg(crate::root().join("xtask/lab").join(name)).current_dir(crate::root());
    command
}
