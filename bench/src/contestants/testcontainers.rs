//! testcontainers, with its defaults. It has no checkpoints, and no wait for a port.

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use testcontainers::core::ExecCommand;
use testcontainers::runners::AsyncRunner;
use testcontainers::{ContainerAsync, GenericImage, ImageExt};

use super::{Contestant, IMAGE, Running, TESTCONTAINERS, Workload};

pub struct Testcontainers;

impl Testcontainers {
    pub fn image(reference: &str) -> Result<GenericImage> {
        let (name, tag) = reference.split_once(':').context("an image needs a tag")?;
        Ok(GenericImage::new(name, tag))
    }
}

#[async_trait(?Send)]
impl Contestant for Testcontainers {
    fn name(&self) -> &'static str {
        TESTCONTAINERS
    }

    async fn start(&self, workload: Workload) -> Result<Box<dyn Running>> {
        Ok(Box::new(Self::image(IMAGE)?.with_cmd(workload.argv()).start().await?))
    }

    fn has_checkpoints(&self) -> bool {
        false
    }
}

#[async_trait(?Send)]
impl Running for ContainerAsync<GenericImage> {
    /// This is its fastest way: `CmdWaitFor::exit_code` looks only twice a second.
    async fn exec(&self, argv: &[&str]) -> Result<String> {
        let mut result = (**self).exec(ExecCommand::new(argv.iter().copied())).await?;
        let stdout = String::from_utf8(result.stdout_to_vec().await?)?;
        loop {
            if let Some(code) = result.exit_code().await? {
                ensure!(code == 0, "{argv:?} exited with {code}: {stdout}");
                return Ok(stdout);
            }
        }
    }

    async fn remove(self: Box<Self>) -> Result<()> {
        Ok(self.rm().await?)
    }
}
