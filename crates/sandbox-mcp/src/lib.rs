#![doc = include_str!("../README.md")]

mod files;
mod history;
mod order;
mod shell;
mod startup;
mod text;
mod tools;

use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;
use rmcp::transport::async_rw::AsyncRwTransport;
use sandbox_core::{Client, Error, ErrorKind, Result, Sandbox, Spec};
use tokio::io::{AsyncRead, AsyncWrite};

use crate::history::History;
use crate::order::Ordered;
use crate::shell::Shell;

/// One sandbox, and the tools that work on it.
#[derive(Debug)]
pub struct Server {
    sandbox: Sandbox,
    shell: Shell,
    history: History,
    /// What the model is told of the sandbox.
    instructions: String,
}

impl Server {
    /// Starts a sandbox with the spec's network policy and limits. Without a command or an entrypoint, it idles.
    ///
    /// One without a name goes with the server, and so do the tools' checkpoints. One with a name stays,
    /// and the next server finds it, unless that asks for other settings.
    pub async fn start(client: &Client, spec: Spec) -> Result<Self> {
        let config = spec.build()?;
        let is_named = config.name.is_some();
        let sandbox = startup::find_or_start(client, config).await?;
        let instructions = startup::describe(&sandbox.inspect().await?.config);
        let history = History::new(&sandbox, is_named);
        Ok(Self { sandbox, shell: Shell::default(), history, instructions })
    }

    /// Its sandbox.
    pub fn sandbox(&self) -> &Sandbox {
        &self.sandbox
    }

    /// Answers one client, until its input ends.
    pub async fn serve(
        self,
        input: impl AsyncRead + Send + 'static,
        output: impl AsyncWrite + Send + 'static,
    ) -> Result<()> {
        let streams = Ordered::new(AsyncRwTransport::new_server(Box::pin(input), Box::pin(output)));
        match tools::Tools::of(self).serve(streams).await {
            Ok(service) => {
                service.waiting().await.map(drop).map_err(|it| Error::of(ErrorKind::Io, it))
            }
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            Err(cause) => {
                let message = format!("the client does not speak MCP: {cause}");
                Err(Error::new(ErrorKind::Invalid, message))
            }
        }
    }
}
