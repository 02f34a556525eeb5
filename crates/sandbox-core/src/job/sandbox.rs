//! Our own sandboxes, as a provider.

use std::io;

use async_trait::async_trait;
use futures_util::stream;
use tokio_util::io::StreamReader;

use super::script::{exports, quote};
use super::{Finished, Pipe, Provider, Provision, Request, Runtime, Source};
use crate::background::random_id;
use crate::guest::SHELL;
use crate::{Client, Error, ErrorKind, Exec, Exit, Result, Sandbox, Spec};

/// Stands in for the image's own command, which may end at once.
const IDLE: &str = "trap 'exit 0' TERM; while :; do sleep 86400 & wait; done";

#[async_trait]
impl Provider for Client {
    async fn provision(&self, request: &Provision) -> Result<Box<dyn Runtime>> {
        let mut spec = Spec::new(&request.image).entrypoint([SHELL, "-c"]).command([IDLE]);
        spec = request.name.iter().fold(spec, Spec::name);
        spec = request.workdir.iter().fold(spec, Spec::workdir);
        spec = request.labels.iter().fold(spec, |spec, (key, value)| spec.label(key, value));
        spec = request.env.iter().fold(spec, |spec, (key, value)| spec.env(key, value));
        Ok(Box::new(self.start(spec).await?))
    }
}

#[async_trait]
impl Runtime for Sandbox {
    async fn run(&self, mut request: Request) -> Result<Finished> {
        let id = random_id().to_string();
        request.env.insert("SANDKEEP_COMMAND_ID".into(), id.clone());
        // Through stdin, since argv is public and limited. Cut short, the quote is open and nothing runs.
        let input =
            format!("{}eval {} </dev/null\n", exports(&request.env), quote(&request.script));
        let exec = request.timeout.into_iter().fold(Exec::new([SHELL]).input(input), Exec::timeout);
        let output = self.exec(exec).await?;
        if output.exit == (Exit::TimedOut { killed: false }) {
            return Err(Error::new(ErrorKind::Timeout, format!("the script {}", output.summary())));
        }
        let code = output.code();
        Ok(Finished::new([output.stderr, output.stdout].concat(), code).command_id(id))
    }

    async fn upload(&self, source: &Source, to: &str) -> Result<()> {
        match source {
            Source::Bytes(bytes) => self.write_file(to, bytes).await,
            // Its contents, so that they land at `to` whether or not that exists.
            Source::Path(path) if path.is_dir() => self.copy_in(path.join("."), to).await,
            Source::Path(path) => self.copy_in(path, to).await,
        }
    }

    async fn download(&self, path: &str) -> Result<Vec<u8>> {
        self.read_file(path).await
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

    async fn tear_down(&self) -> Result<()> {
        self.view().remove().await
    }
}
