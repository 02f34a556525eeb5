//! Running a command so that a failure names it.

use std::io::{Read, Seek};
use std::process::{Command, ExitStatus, Stdio};

use anyhow::{Context, Result, ensure};

pub(crate) trait CommandExt {
    /// Runs it with its output shown, and fails unless it succeeds.
    fn run(&mut self) -> Result<()>;

    /// Its stdout, if it succeeds. Its stderr is shown.
    fn read(&mut self) -> Result<String>;

    /// How it ended, and both of its streams as one text.
    fn transcript(&mut self) -> Result<(ExitStatus, String)>;

    /// Runs it, and shows its output only in the error if it fails.
    fn run_quietly(&mut self) -> Result<()>;
}

impl CommandExt for Command {
    fn run(&mut self) -> Result<()> {
        let status = self.status().with_context(|| cannot_run(self))?;
        ensure!(status.success(), "`{}` failed ({status})", line(self));
        Ok(())
    }

    fn read(&mut self) -> Result<String> {
        let output = self.stderr(Stdio::inherit()).output().with_context(|| cannot_run(self))?;
        ensure!(output.status.success(), "`{}` failed ({})", line(self), output.status);
        Ok(String::from_utf8_lossy(&output.stdout).into())
    }

    fn transcript(&mut self) -> Result<(ExitStatus, String)> {
        // A pipe would stay open for as long as any process that the command leaves behind.
        let mut file = tempfile::tempfile()?;
        self.stdin(Stdio::null()).stdout(file.try_clone()?).stderr(file.try_clone()?);
        let status = self.status().with_context(|| cannot_run(self))?;
        let mut bytes = Vec::new();
        file.rewind()?;
        file.read_to_end(&mut bytes)?;
        Ok((status, String::from_utf8_lossy(&bytes).into()))
    }

    fn run_quietly(&mut self) -> Result<()> {
        let (status, output) = self.transcript()?;
        ensure!(status.success(), "`{}` failed ({status}):\n{}", line(self), output.trim_end());
        Ok(())
    }
}

fn cannot_run(command: &Command) -> String {
    format!("cannot run {}", command.get_program().display())
}

fn line(command: &Command) -> String {
    let words = [command.get_program()].into_iter().chain(command.get_args());
    words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ")
}
