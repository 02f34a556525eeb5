//! rightsize, with its defaults.

use std::net::{Ipv4Addr, SocketAddr};

use anyhow::{Result, ensure};
use async_trait::async_trait;
use rightsize::backends::register_provider;
use rightsize::{Checkpoint, Container, ContainerGuard};

use super::{Contestant, IMAGE, RIGHTSIZE, Running, Saved, Workload};

pub struct Rightsize(());

struct Guard(ContainerGuard, Option<u16>);

struct Named(Checkpoint, String);

impl Rightsize {
    /// `RIGHTSIZE_BACKEND` picks one of the providers.
    pub fn register() -> Self {
        register_provider(Box::new(rightsize_docker::DockerBackendProvider));
        register_provider(Box::new(rightsize_msb::MsbBackendProvider));
        Self(())
    }
}

#[async_trait(?Send)]
impl Contestant for Rightsize {
    fn name(&self) -> &'static str {
        RIGHTSIZE
    }

    async fn start(&self, workload: Workload) -> Result<Box<dyn Running>> {
        // By default it waits for each exposed port.
        let mut container = Container::new(IMAGE)
            .with_command(&workload.argv())
            .with_exposed_ports(workload.port.as_slice());
        if let Some(mib) = workload.memory_mib {
            container = container.with_memory_limit(mib.into());
        }
        Ok(Box::new(Guard(container.start().await?, workload.port)))
    }
}

#[async_trait(?Send)]
impl Running for Guard {
    async fn exec(&self, argv: &[&str]) -> Result<String> {
        let result = self.0.exec(argv).await?;
        ensure!(result.exit_code == 0, "{argv:?} failed: {result:?}");
        Ok(result.stdout)
    }

    fn ready_address(&self) -> Option<SocketAddr> {
        Some((Ipv4Addr::LOCALHOST, self.0.get_mapped_port(self.1?).ok()?).into())
    }

    async fn checkpoint(&self, name: &str) -> Result<Box<dyn Saved>> {
        Ok(Box::new(Named(self.0.checkpoint_named(name).await?, name.into())))
    }

    async fn remove(self: Box<Self>) -> Result<()> {
        Ok(self.0.stop().await?)
    }
}

#[async_trait(?Send)]
impl Saved for Named {
    async fn restore(&self) -> Result<Box<dyn Running>> {
        Ok(Box::new(Guard(Container::from_checkpoint(&self.0).start().await?, None)))
    }

    async fn discard(self: Box<Self>) -> Result<()> {
        Checkpoint::remove(&self.1).await?;
        Ok(())
    }
}
