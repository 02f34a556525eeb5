//! Any backend's guest, as a runtime.

use std::io;

use async_trait::async_trait;
use futures_util::stream;
use guest_protocol::{SHELL, quote};
use sandbox_backend::background::random_id;
use sandbox_backend::{Error, ErrorKind, Exec, Exit, Guest, Result};
use sandbox_spec::CopyIn;
use tokio_util::io::StreamReader;

use crate::script::exports;
use crate::{Finished, Pipe, Request, Runtime, Source};

#[async_trait]
impl Runtime for Guest {
    async fn run(&self, mut request: Request) -> Result<Finished> {
        let id = random_id().to_string();
        request.env.insert("SANDKEEP_COMMAND_ID".into(), id.clone());
        // Through stdin, since argv is public and limited. Cut short, the brace is open and nothing runs.
        let input =
            format!("{{ {}eval {}\n}} </dev/null\n", exports(&request.env), quote(&request.script));
        let mut exec = Exec::new([SHELL]).input(input);
        if let Some(timeout) = request.timeout {
            exec = exec.timeout(timeout);
        }
        let output = Self::run(self, exec).await?;
        if output.exit == (Exit::TimedOut { killed: false }) {
            return Err(Error::new(ErrorKind::Timeout, format!("the script {}", output.summary())));
        }
        let code = output.code();
        Ok(Finished::new([output.stderr, output.stdout].concat(), code).command_id(id))
    }

    async fn upload(&self, source: &Source, to: &str) -> Result<()> {
        match source {
            Source::Bytes(bytes) => self.write_file(&to.parse()?, bytes, 0o644).await,
            // Its contents, so that they land at `to` whether or not that exists.
            Source::Path(path) if path.is_dir() => {
                self.copy_in(&CopyIn::new(path.join("."), to)?).await
            }
            Source::Path(path) => self.copy_in(&CopyIn::new(path, to)?).await,
        }
    }

    async fn download(&self, path: &str) -> Result<Vec<u8>> {
        self.read_file(&path.parse()?).await
    }

    async fn spawn(&self, script: &str) -> Result<Pipe> {
        let mut process = Self::spawn(self, Exec::shell(script).piped_stdin()).await?;
        let input = process.take_stdin().expect("stdin was asked for");
        let chunks = stream::try_unfold(process, async |mut process| {
            match process.next().await.map_err(io::Error::other)? {
                Some(chunk) => Ok(Some((chunk.bytes().clone(), process))),
                None => process.wait().await.map(|_| None).map_err(io::Error::other),
            }
        });
        Ok(Pipe::new(input, StreamReader::new(chunks)))
    }
}
