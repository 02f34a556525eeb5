//! The task that serves a session: it alone talks to the guest, so a dropped future confuses nothing.

use std::time::Duration;

use guest_protocol::log::last_lines;
use guest_protocol::session::{self, Answer};
use sandbox_backend::background::within;
use sandbox_backend::{Error, ErrorKind, Result};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::sync::{mpsc, oneshot};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::script::KILL_TIME;
use crate::{Finished, Pipe};

const MAX_OUTPUT: usize = 64 << 20;
const CLOSE_TIME: Duration = Duration::from_secs(10);

pub(super) struct Command {
    pub(super) text: String,
    pub(super) timeout: Option<Duration>,
    pub(super) result: oneshot::Sender<Result<Finished>>,
}

pub(super) struct Shell {
    pipe: Pipe,
    mark: String,
    count: u64,
    buffer: Vec<u8>,
}

impl Shell {
    pub(super) fn new(pipe: Pipe, mark: String) -> Self {
        Self { pipe, mark, count: 0, buffer: vec![0; 64 << 10] }
    }

    pub(super) async fn serve(
        mut self,
        mut queue: mpsc::UnboundedReceiver<Command>,
        closing: CancellationToken,
    ) {
        closing.run_until_cancelled(self.take_turns(&mut queue, &closing)).await;
        // At the end of its input the guest's side kills what it started, and removes its files.
        let Pipe { mut input, mut output } = self.pipe;
        let farewell = async move {
            input.shutdown().await?;
            drop(input);
            tokio::io::copy(&mut output, &mut tokio::io::sink()).await
        };
        let _ = timeout(CLOSE_TIME, farewell).await;
    }

    async fn take_turns(
        &mut self,
        queue: &mut mpsc::UnboundedReceiver<Command>,
        closing: &CancellationToken,
    ) {
        let mut is_open = true;
        loop {
            let command = tokio::select! {
                command = queue.recv() => command,
                // Background processes would block if nobody read what they print.
                read = self.pipe.output.read(&mut self.buffer), if is_open => {
                    is_open = read.is_ok_and(|count| count > 0);
                    continue;
                }
            };
            let Some(mut command) = command else { return };
            if command.result.is_closed() {
                continue;
            }
            let result = self.run(&mut command).await;
            let is_lost =
                result.as_ref().is_err_and(|error| error.kind() != ErrorKind::LimitExceeded);
            if is_lost {
                closing.cancel();
            }
            let _ = command.result.send(result);
            if is_lost {
                return;
            }
        }
    }

    async fn run(&mut self, command: &mut Command) -> Result<Finished> {
        let id = format!("{}-{}", self.mark, self.count);
        self.count += 1;
        let mut answer = Answer::new(&self.mark);
        // If this fails the output ends too, and may say why.
        let _ = self.send(session::run(&command.text).as_bytes()).await;
        let whole = tokio::select! {
            biased;
            () = command.result.closed() => None,
            () = sleep(command.timeout.unwrap_or(Duration::MAX)) => None,
            whole = self.receive(&mut answer) => whole?,
        };
        let finished = match whole {
            Some((output, code)) => Finished::new(output, Some(code)),
            None => Finished::new(
                within(KILL_TIME, "killing a script", self.kill(answer)).await??,
                None,
            ),
        };
        Ok(finished.command_id(id))
    }

    /// Kills the command and returns what it printed, unless that was too much.
    async fn kill(&mut self, mut answer: Answer) -> Result<Result<Vec<u8>>> {
        self.send(session::KILL).await.map_err(|_| lost(&[]))?;
        if let Some((output, _)) = self.receive(&mut answer).await? {
            return Ok(Ok(output));
        }
        answer.discard();
        while self.receive(&mut answer).await?.is_none() {
            answer.discard();
        }
        let message = "the script's output is over the limit of 64 MiB; send it to a file";
        Ok(Err(Error::new(ErrorKind::LimitExceeded, message)))
    }

    async fn send(&mut self, request: &[u8]) -> std::io::Result<()> {
        self.pipe.input.write_all(request).await?;
        self.pipe.input.flush().await
    }

    /// Reads until the answer is whole, or is over the limit. Cancelling this loses nothing.
    async fn receive(&mut self, answer: &mut Answer) -> Result<Option<(Vec<u8>, i32)>> {
        while answer.so_far().len() <= MAX_OUTPUT {
            let count = self.pipe.output.read(&mut self.buffer).await.unwrap_or(0);
            if count == 0 {
                return Err(lost(answer.so_far()));
            }
            if let Some(whole) = answer.push(&self.buffer[..count]) {
                return Ok(Some(whole));
            }
        }
        Ok(None)
    }
}

pub(super) fn lost(output: &[u8]) -> Error {
    let message = "the session has ended, and its variables with it; open it again";
    Error::new(ErrorKind::NotRunning, format!("{message}{}", last_lines(output)))
}
