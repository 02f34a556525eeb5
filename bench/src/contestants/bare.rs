//! The fewest Engine API calls that do each job, with no records and no waiting.

use std::collections::HashMap;

use anyhow::{Result, bail, ensure};
use async_trait::async_trait;
use bollard::Docker;
use bollard::exec::StartExecResults;
use bollard::models::{ContainerConfig, ContainerCreateBody, ExecConfig, HostConfig, PortBinding};
use bollard::query_parameters::{
    CommitContainerOptions, ListContainersOptions, ListImagesOptions, RemoveContainerOptions,
    RemoveImageOptions,
};
use futures_util::TryStreamExt;

use super::{Contestant, IMAGE, Running, Saved, Workload};

/// The label that marks this process's containers, which their commits inherit.
const OWNER: &str = "sandkeep-bench";

pub struct Bare {
    pub name: &'static str,
    pub api: Docker,
}

struct Container {
    api: Docker,
    id: String,
}

struct Commit {
    api: Docker,
    image: String,
}

impl Bare {
    /// Removes what a failed scene has left.
    pub async fn sweep(&self) -> Result<()> {
        let ours = vec![format!("{OWNER}={}", std::process::id())];
        let filters = Some(HashMap::from([("label".to_owned(), ours)]));
        let options =
            ListContainersOptions { all: true, filters: filters.clone(), ..Default::default() };
        let containers = self.api.list_containers(Some(options)).await?;
        for id in containers.into_iter().filter_map(|container| container.id) {
            Box::new(Container { api: self.api.clone(), id }).remove().await?;
        }
        let options = ListImagesOptions { filters, ..Default::default() };
        for image in self.api.list_images(Some(options)).await? {
            Box::new(Commit { api: self.api.clone(), image: image.id }).discard().await?;
        }
        Ok(())
    }
}

async fn run(api: &Docker, body: ContainerCreateBody) -> Result<Container> {
    let id = api.create_container(None, body).await?.id;
    api.start_container(&id, None).await?;
    Ok(Container { api: api.clone(), id })
}

#[async_trait(?Send)]
impl Contestant for Bare {
    fn name(&self) -> &'static str {
        self.name
    }

    async fn start(&self, workload: Workload) -> Result<Box<dyn Running>> {
        let port = workload.port.map(|port| format!("{port}/tcp"));
        let loopback = PortBinding { host_ip: Some("127.0.0.1".into()), host_port: None };
        let bindings = port.clone().map(|port| HashMap::from([(port, Some(vec![loopback]))]));
        let body = ContainerCreateBody {
            image: Some(IMAGE.into()),
            cmd: Some(workload.argv().map(Into::into).into()),
            labels: Some(HashMap::from([(OWNER.into(), std::process::id().to_string())])),
            exposed_ports: port.map(|port| vec![port]),
            host_config: Some(HostConfig { port_bindings: bindings, ..Default::default() }),
            ..Default::default()
        };
        Ok(Box::new(run(&self.api, body).await?))
    }
}

#[async_trait(?Send)]
impl Running for Container {
    async fn exec(&self, argv: &[&str]) -> Result<String> {
        let config = ExecConfig {
            cmd: Some(argv.iter().map(|&word| word.into()).collect()),
            attach_stdout: Some(true),
            attach_stderr: Some(true),
            ..Default::default()
        };
        let id = self.api.create_exec(&self.id, config).await?.id;
        let StartExecResults::Attached { output, .. } = self.api.start_exec(&id, None).await?
        else {
            bail!("the engine did not attach to {argv:?}");
        };
        let text = output.map_ok(|chunk| chunk.to_string()).try_collect().await?;
        loop {
            if let Some(code) = self.api.inspect_exec(&id).await?.exit_code {
                ensure!(code == 0, "{argv:?} exited with {code}: {text}");
                return Ok(text);
            }
        }
    }

    async fn checkpoint(&self, name: &str) -> Result<Box<dyn Saved>> {
        let options = CommitContainerOptions {
            container: Some(self.id.clone()),
            repo: Some(OWNER.into()),
            tag: Some(name.into()),
            pause: true,
            ..Default::default()
        };
        self.api.commit_container(options, ContainerConfig::default()).await?;
        Ok(Box::new(Commit { api: self.api.clone(), image: format!("{OWNER}:{name}") }))
    }

    async fn remove(self: Box<Self>) -> Result<()> {
        let options = RemoveContainerOptions { force: true, v: true, ..Default::default() };
        Ok(self.api.remove_container(&self.id, Some(options)).await?)
    }
}

#[async_trait(?Send)]
impl Saved for Commit {
    async fn restore(&self) -> Result<Box<dyn Running>> {
        let body = ContainerCreateBody { image: Some(self.image.clone()), ..Default::default() };
        Ok(Box::new(run(&self.api, body).await?))
    }

    async fn discard(self: Box<Self>) -> Result<()> {
        self.api.remove_image(&self.image, None::<RemoveImageOptions>, None).await?;
        Ok(())
    }
}
