//! Telling a command that reached the guest from one that the backend refused.
//!
//! A backend prints its own errors on the command's streams. Our wrapper greets with a nonce
//! before the command runs, so all that follows the greeting is the guest's, whatever it says.

use std::time::{Duration, Instant};

use futures_util::{StreamExt, TryStreamExt, stream};
use sandbox_spec::Argv;

use super::Chunk;
use crate::backend::{Channel, ExecRequest};
use crate::background::{random_id, within};
use crate::guest::{Guest, SHELL, wrapper};
use crate::{Error, ErrorKind, Result, State};

const MOST_BEFORE_GREETING: usize = 1 << 20;

impl Guest {
    /// Starts the command. Returns its session's id too, unless the image has no shell.
    pub(super) async fn open(&self, request: &ExecRequest) -> Result<(Channel, Option<u32>)> {
        let began = Instant::now();
        loop {
            match self.open_once(request).await {
                Err(error) if error.kind() == ErrorKind::Paused && self.thaws(began).await? => {}
                opened => return opened,
            }
        }
    }

    /// Waits out a checkpoint that froze the guest just as a command was to start.
    async fn thaws(&self, began: Instant) -> Result<bool> {
        while self.backend.capabilities().captures_frozen && began.elapsed() < self.patience {
            tokio::time::sleep(Duration::from_millis(20)).await;
            if !self.instance.is_frozen() {
                let state = self.backend.state(&self.instance).await?;
                // The next checkpoint may have begun by now.
                return Ok(state != State::Paused || self.instance.is_frozen());
            }
        }
        Ok(false)
    }

    async fn open_once(&self, request: &ExecRequest) -> Result<(Channel, Option<u32>)> {
        match self.open_wrapped(request).await {
            Err(error)
                if error.kind() == ErrorKind::MissingTool
                    && self.backend.capabilities().execs_without_shell
                    && request.argv.words()[0] != SHELL =>
            {
                Ok((self.backend.exec(&self.instance, request).await?, None))
            }
            opened => opened.map(|(channel, session)| (channel, Some(session))),
        }
    }

    async fn open_wrapped(&self, request: &ExecRequest) -> Result<(Channel, u32)> {
        let nonce = random_id().to_string();
        let script = wrapper::for_exec(self.backend.capabilities(), request);
        let shell = [SHELL, "-c", &script, "sandkeep", &nonce].map(str::to_owned);
        let command = wrapper::keep_odd_variables(&request.env, request.argv.words());
        let argv = Argv::new(shell.into_iter().chain(command))?;
        let request = ExecRequest { argv, ..request.clone() };

        let mut refusals = Vec::new();
        loop {
            let channel = self.backend.exec(&self.instance, &request).await?;
            match within(self.patience, "starting a command", greet(channel, &nonce)).await? {
                Ok(greeted) => return Ok(greeted),
                Err(output) => refusals.push(output),
            }
            tokio::time::sleep(self.backend.exec_refused(&refusals)?).await;
        }
    }
}

/// Takes the greeting off the channel, or returns all that was printed instead.
async fn greet(mut channel: Channel, nonce: &str) -> Result<Result<(Channel, u32), String>> {
    let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
    while let Some(chunk) = channel.output.try_next().await? {
        match chunk {
            Chunk::Stdout(bytes) => stdout.extend_from_slice(&bytes),
            Chunk::Stderr(bytes) => stderr.extend_from_slice(&bytes),
        }
        if let Some((session, rest)) = split_greeting(&stdout, nonce) {
            // The streams are not ordered between them, so this stderr may be the command's.
            let held = [Chunk::Stdout(rest.to_vec().into()), Chunk::Stderr(stderr.into())];
            let held = held.into_iter().filter(|chunk| !chunk.bytes().is_empty()).map(Ok);
            channel.output = stream::iter(held).chain(channel.output).boxed();
            return Ok(Ok((channel, session)));
        }
        if stdout.len() + stderr.len() > MOST_BEFORE_GREETING {
            return Err(Error::new(
                ErrorKind::Backend,
                "the guest's /bin/sh printed over 1 MiB before it ran the command",
            ));
        }
    }
    Ok(Err(String::from_utf8_lossy(&[stdout, stderr].concat()).into_owned()))
}

/// The session that the greeting names, and what follows its line.
fn split_greeting<'a>(stdout: &'a [u8], nonce: &str) -> Option<(u32, &'a [u8])> {
    let start =
        stdout.windows(nonce.len()).position(|window| window == nonce.as_bytes())? + nonce.len();
    let end = start + stdout[start..].iter().position(|byte| *byte == b'\n')?;
    Some((str::from_utf8(&stdout[start..end]).ok()?.trim().parse().ok()?, &stdout[end + 1..]))
}

#[cfg(test)]
mod tests {
    use super::split_greeting;

    #[test]
    fn a_greeting_is_a_whole_line_with_the_nonce() {
        assert_eq!(split_greeting(b"n0 42\r\n\xffn0 7\n", "n0"), Some((42, &b"\xffn0 7\n"[..])));
        assert_eq!(split_greeting(b"n0 42", "n0"), None);
        assert_eq!(split_greeting(b"error: sandbox not found\n", "n0"), None);
    }
}
