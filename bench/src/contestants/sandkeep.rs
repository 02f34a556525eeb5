//! sandbox-core, with its defaults.

use std::net::SocketAddr;

use anyhow::Result;
use async_trait::async_trait;
use sandbox_core::{Checkpoint, Client, Exec, PullPolicy, Ready, Sandbox, Spec};

use super::{Contestant, IMAGE, Running, SANDKEEP, Saved, Workload};

pub struct Sandkeep(pub Client);

struct Guard {
    client: Client,
    sandbox: Sandbox,
    port: Option<u16>,
}

struct Named(Client, Checkpoint);

pub fn spec(workload: Workload) -> Spec {
    let mut spec = Spec::new(IMAGE).pull(PullPolicy::Never).command(workload.argv());
    if let Some(port) = workload.port {
        spec = spec.port(port).ready(Ready::port(port));
    }
    if let Some(mib) = workload.memory_mib {
        spec = spec.memory(format!("{mib}M"));
    }
    spec
}

impl Sandkeep {
    /// Removes the checkpoints that scenes have kept, and what a failed one has left.
    pub async fn sweep(&self) -> Result<()> {
        self.0.prune(Some(std::time::Duration::ZERO)).await?.problems.pop().map_or(Ok(()), Err)?;
        Ok(())
    }
}

#[async_trait(?Send)]
impl Contestant for Sandkeep {
    fn name(&self) -> &'static str {
        SANDKEEP
    }

    async fn start(&self, workload: Workload) -> Result<Box<dyn Running>> {
        let sandbox = self.0.start(spec(workload)).await?;
        Ok(Box::new(Guard { client: self.0.clone(), sandbox, port: workload.port }))
    }
}

#[async_trait(?Send)]
impl Running for Guard {
    async fn exec(&self, argv: &[&str]) -> Result<String> {
        let output = self.sandbox.exec(Exec::new(argv.iter().copied())).await?;
        Ok(String::from_utf8(output.ensure_success()?.stdout)?)
    }

    fn ready_address(&self) -> Option<SocketAddr> {
        self.sandbox.address(self.port?).ok()
    }

    async fn checkpoint(&self, name: &str) -> Result<Box<dyn Saved>> {
        Ok(Box::new(Named(self.client.clone(), self.sandbox.checkpoint(name).await?)))
    }

    async fn remove(self: Box<Self>) -> Result<()> {
        Ok(self.sandbox.remove().await?)
    }
}

#[async_trait(?Send)]
impl Saved for Named {
    async fn restore(&self) -> Result<Box<dyn Running>> {
        let sandbox = self.0.restore(&self.1).await?;
        Ok(Box::new(Guard { client: self.0.clone(), sandbox, port: None }))
    }

    async fn discard(self: Box<Self>) -> Result<()> {
        self.0.remove_checkpoint(&self.1.name).await?;
        Ok(())
    }
}
