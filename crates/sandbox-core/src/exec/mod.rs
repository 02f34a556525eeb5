//! Running commands in a guest.

mod control;
mod deadline;
mod handshake;
mod output;
mod process;
mod request;

pub use control::ProcessControl;
pub(crate) use output::last_lines;
pub use output::{Chunk, Exit, Output};
pub use process::Process;
pub(crate) use request::keep_odd_variables;
pub use request::{Exec, TerminalSize};

use crate::guest::Guest;
use crate::{Error, ErrorKind, Result};

impl Guest {
    pub(crate) async fn run(&self, exec: Exec) -> Result<Output> {
        let limit = exec.output_limit;
        let mut process = self.spawn(exec).await?;
        drop(process.take_stdin());
        let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
        while let Some(chunk) = process.next().await? {
            let stream = if let Chunk::Stdout(_) = chunk { &mut stdout } else { &mut stderr };
            if stream.len() + chunk.bytes().len() > limit {
                let advice = "raise `Exec::output_limit`, or stream it with `Sandbox::spawn`";
                return Err(Error::new(
                    ErrorKind::LimitExceeded,
                    format!("the command's output is over the limit of {limit} bytes; {advice}"),
                ));
            }
            stream.extend_from_slice(chunk.bytes());
        }
        Ok(Output { exit: process.wait().await?, stdout, stderr })
    }
}
