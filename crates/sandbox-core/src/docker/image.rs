//! Inspecting, pulling, loading and removing images.

use std::collections::BTreeMap;
use std::io;
use std::pin::pin;

use bollard::query_parameters::{CreateImageOptions, ImportImageOptions, RemoveImageOptions};
use futures_util::{StreamExt, TryStreamExt};
use sandbox_spec::{Env, ImageRef};
use serde::Deserialize;
use tokio_util::io::StreamReader;

use super::errors::status;
use super::files::watched;
use super::{Docker, credentials};
use crate::backend::{ImageInfo, Reader, Reporter};
use crate::background::within;
use crate::error::unless;
use crate::guest::SHELL;
use crate::{Error, ErrorKind, Result};

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Inspection {
    id: String,
    config: Option<Defaults>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Defaults {
    entrypoint: Option<Vec<String>>,
    cmd: Option<Vec<String>>,
    env: Option<Vec<String>>,
    user: Option<String>,
    working_dir: Option<String>,
    stop_signal: Option<String>,
    healthcheck: Option<Healthcheck>,
    shell: Option<Vec<String>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Healthcheck {
    test: Option<Vec<String>>,
}

impl Defaults {
    /// A variable that no spec could hold is left to the engine.
    fn env(&self) -> Env {
        let mut env = Env::default();
        for (key, value) in self.env.iter().flatten().filter_map(|pair| pair.split_once('=')) {
            let _ = env.set(key, value);
        }
        env
    }

    fn health_check(&self) -> Option<Vec<String>> {
        let (form, words) = self.healthcheck.as_ref()?.test.as_ref()?.split_first()?;
        let shell =
            || self.shell.clone().unwrap_or_else(|| vec![SHELL.to_owned(), "-c".to_owned()]);
        match form.as_str() {
            "CMD" => Some(words.to_vec()),
            "CMD-SHELL" => Some([&shell(), words].concat()),
            _ => None,
        }
    }
}

impl Docker {
    pub(crate) async fn inspect_image(&self, image: &str) -> Result<Option<ImageInfo>> {
        let found =
            unless(ErrorKind::ImageMissing, self.narrow(self.api.inspect_image(image).await))?;
        Ok(found.map(|Inspection { id, config }| {
            let defaults = config.unwrap_or_default();
            ImageInfo {
                digest: id,
                env: defaults.env(),
                health_check: defaults.health_check(),
                entrypoint: defaults.entrypoint.unwrap_or_default(),
                command: defaults.cmd.unwrap_or_default(),
                user: defaults.user.unwrap_or_default(),
                workdir: defaults.working_dir.unwrap_or_default(),
                stop_signal: defaults.stop_signal.unwrap_or_default(),
            }
        }))
    }

    pub(super) async fn pull_image(&self, image: &ImageRef, progress: &Reporter) -> Result<()> {
        // Without a tag the engine would pull every tag of the repository.
        let tag = (!image.is_versioned()).then(|| "latest".to_owned());
        let options =
            CreateImageOptions { from_image: Some(image.to_string()), tag, ..Default::default() };
        let pull = async {
            let api = credentials::with_url_safe_header(self.slow_api.clone());
            let mut events =
                pin!(api.create_image(Some(options), None, credentials::for_image(image).await?));
            let mut layers = BTreeMap::new();
            while let Some(event) = events.next().await {
                let event = event.map_err(|error| match self.failed(error) {
                    error if error.kind() == ErrorKind::Backend => Error::new(
                        ErrorKind::ImageMissing,
                        format!("{error}; check the name, the network and `docker login`"),
                    ),
                    error => error,
                })?;
                if let (Some(layer), Some("Downloading"), Some(detail)) =
                    (event.id, event.status.as_deref(), event.progress_detail)
                {
                    layers.insert(
                        layer,
                        [detail.current, detail.total]
                            .map(|bytes| bytes.unwrap_or(0).unsigned_abs()),
                    );
                    let sum = |column: usize| layers.values().map(|bytes| bytes[column]).sum();
                    progress.bytes(format!("pulling {image}"), sum(0), Some(sum(1)));
                }
            }
            Ok(())
        };
        within(self.timeouts.transfer, "the pull", pull).await
    }

    /// Returns the names of the loaded images, or the ids of those that have none.
    pub(crate) async fn load(&self, archive: Reader) -> Result<Vec<String>> {
        let (body, failure) = watched(archive);
        let events = self.slow_api.import_image_stream(
            ImportImageOptions { quiet: true, ..Default::default() },
            body,
            None,
        );
        let events: Vec<_> = events.collect().await;
        failure.check()?;
        let mut said = String::new();
        for event in events {
            said += &event.map_err(|error| self.failed(error))?.stream.unwrap_or_default();
            said.push('\n');
        }
        let after =
            |lead: &'static str| said.lines().filter_map(move |line| line.strip_prefix(lead));
        // The containerd store says this in passing, and keeps a name that nothing can start.
        let broken: Vec<_> =
            after("Error unpacking image ").filter_map(|rest| rest.split_once(": ")).collect();
        for (name, _) in &broken {
            self.remove_image(name).await?;
        }
        match broken.first() {
            Some((name, cause)) => {
                Err(Error::new(ErrorKind::Backend, format!("docker cannot unpack {name}: {cause}")))
            }
            None => Ok(after("Loaded image: ")
                .chain(after("Loaded image ID: "))
                .map(str::to_owned)
                .collect()),
        }
    }

    /// What `docker save` writes.
    pub(crate) fn image_tar(&self, image: &str) -> Reader {
        let (docker, chunks) = (self.clone(), self.slow_api.export_image(image));
        Box::pin(StreamReader::new(
            chunks.map_err(move |cause| io::Error::other(docker.failed(cause))),
        ))
    }

    pub(crate) async fn remove_image(&self, tag: &str) -> Result<()> {
        match self.slow_api.remove_image(tag, None::<RemoveImageOptions>, None).await {
            Err(error) if status(&error) != Some(404) => Err(self.failed(error)),
            _ => Ok(()),
        }
    }
}
