//! Reading a container's volumes through another container.
//!
//! Docker 28.5 copies nothing out of a container that has a mount behind an absolute link, such as
//! `/var/run`. The stand-in has the same files, with each volume mounted where it really is.
//! It is started only on Podman, for its `tar`.

use bollard::query_parameters::RemoveContainerOptions;
use checkpoint_registry::Id;
use docker_api::errors::Cause;
use docker_api::inspection::Inspection;
use guest_protocol::SHELL;
use sandbox_backend::{Error, ErrorKind, Instance, Result, Saved};
use serde_json::{Value, json};

use super::guest_tar::lacks_tools;
use super::layers::{Layers, cannot_hold};
use super::volumes::{Volume, Volumes};
use super::{root_tag, tag};
use crate::Docker;
use crate::container::CONTAINER_ID;
use crate::errors::{cause, status};

/// A link on the way to one volume may lie in another, which takes one more round to see.
const ROUNDS: usize = 8;

fn name(id: Id) -> String {
    format!("sandkeep-stand-in-{id}")
}

fn image(id: Id) -> String {
    format!("{}-stand-in", tag(id))
}

impl Docker {
    pub(super) async fn capture_by_stand_in(
        &self,
        sandbox: &Instance,
        container: &Inspection,
        into: Saved<'_>,
        flattens: bool,
    ) -> Result<(Volumes, Layers)> {
        let id = into.artifact.id;
        self.commit(sandbox, &root_tag(id)).await?;
        self.load_stack(self.on_commit(container, id).await?, Vec::new(), image(id)).await?;

        let mut stand_in = Instance::new(sandbox.record.clone(), into.folder);
        stand_in.record.name = name(id).parse()?;
        let volumes = self.mount_volumes(&stand_in, container, id).await?;
        if self.quirks().await?.download_loses_owners {
            let started = self.api.start_container(&name(id), None).await;
            started.map_err(|error| match self.failed(error) {
                error if cause(&error) == Some(Cause::ProgramMissing) => lacks_tools(),
                error => error,
            })?;
        }
        let top =
            self.volumes_layer(&stand_in, &volumes, into.folder).await?.map_err(cannot_hold)?;
        stand_in.remove_note(CONTAINER_ID)?;

        let mut files = Vec::new();
        if flattens {
            files.push(self.root_layer(sandbox, &volumes, into.folder).await?);
        }
        files.extend(top);
        Ok((volumes, Layers { files, hold_volumes: true }))
    }

    /// Recreates the stand-in until its own links agree with where its mounts are.
    async fn mount_volumes(
        &self,
        stand_in: &Instance,
        container: &Inspection,
        id: Id,
    ) -> Result<Volumes> {
        let mut mounted = Vec::new();
        for _ in 0..ROUNDS {
            self.remove_stand_in_container(id).await?;
            self.create_container(
                stand_in,
                settings(id, &mounted, self.quirks().await?.download_loses_owners),
            )
            .await?;
            let volumes = self.volumes(stand_in, container).await?;
            if volumes.saved == mounted {
                return Ok(volumes);
            }
            mounted = volumes.saved;
        }
        let message =
            "the links to its volumes lead in a circle; give the volumes their real paths";
        Err(Error::new(ErrorKind::Unsupported, message))
    }

    pub(super) async fn remove_stand_in(&self, id: Id) -> Result<()> {
        self.remove_stand_in_container(id).await?;
        self.remove_image(&image(id)).await
    }

    /// Its volumes are the sandbox's, and stay.
    async fn remove_stand_in_container(&self, id: Id) -> Result<()> {
        let options = RemoveContainerOptions {
            force: self.quirks().await?.download_loses_owners,
            ..Default::default()
        };
        match self.api.remove_container(&name(id), Some(options)).await {
            Err(error) if status(&error) != Some(404) => Err(self.failed(error)),
            _ => Ok(()),
        }
    }
}

fn settings(id: Id, volumes: &[Volume], is_started: bool) -> Value {
    // Without NoCopy, the engine would fill one that the guest has emptied.
    let mount = |volume: &Volume| {
        json!({
            "Type": "volume",
            "Source": volume.name,
            "Target": volume.real.as_str(),
            "ReadOnly": is_started,
            "VolumeOptions": { "NoCopy": true },
        })
    };
    let mounts = Value::from_iter(volumes.iter().map(mount));
    if !is_started {
        return json!({ "Image": image(id), "HostConfig": { "Mounts": mounts, "NetworkMode": "none" } });
    }
    json!({
        "Image": image(id),
        // It waits for a line that never comes.
        "Entrypoint": [SHELL, "-c", "read -r line"],
        "OpenStdin": true,
        "User": "0",
        "WorkingDir": "/",
        "Healthcheck": { "Test": ["NONE"] },
        "HostConfig": {
            "Mounts": mounts,
            "NetworkMode": "none",
            // The guest's own programs run in it, and need only to read.
            "CapDrop": ["ALL"],
            "CapAdd": ["DAC_OVERRIDE"],
            "SecurityOpt": ["no-new-privileges"],
        },
    })
}
