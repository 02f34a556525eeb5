//! Making a sandbox's container, from its image or from a checkpoint.

use bollard::models::{ContainerCreateBody, Mount, MountType, MountVolumeOptions};
use checkpoint_registry::Artifact;
use sandbox_spec::{Config, GuestPath};
use serde_json::json;

use super::container::CONTAINER_ID;
use super::snapshot::{self, VOLUMES_LABEL};
use super::{Docker, ports, settings};
use crate::Result;
use crate::backend::{Instance, Saved};

impl Docker {
    pub(super) async fn make(
        &self,
        sandbox: &mut Instance,
        saved: Option<Saved<'_>>,
    ) -> Result<()> {
        sandbox.remove_note(CONTAINER_ID)?;
        sandbox.record.ports = ports::choose(&sandbox.record.config.ports, &sandbox.record.ports);

        let mut record = sandbox.record.clone();
        let config = &mut record.config;
        if !config.ports.is_empty() {
            config.ports = ports::reachable_by(self.route().await?, &record.ports);
        }
        if !config.mounts.is_empty()
            && let Some(caller) = self.caller().await?
        {
            for mount in &mut config.mounts {
                mount.host = caller.host_path(&mount.host)?;
            }
        }
        let mut body = settings::body(&record)?;
        let Some(saved) = saved else { return self.create_container(sandbox, body).await };
        rest_on(&mut body, saved.artifact, &record.config);
        self.create_container(sandbox, body).await?;
        self.fill_volumes(sandbox, saved).await
    }
}

/// Turns the settings of a new container into those of a restored one.
fn rest_on(body: &mut ContainerCreateBody, artifact: &Artifact, config: &Config) {
    body.image = Some(snapshot::tag(artifact.id));
    let in_image: Vec<_> = artifact.volumes_in_image.iter().map(GuestPath::as_str).collect();
    body.labels
        .get_or_insert_default()
        .insert(VOLUMES_LABEL.to_owned(), json!(in_image).to_string());

    let mounts = body.host_config.get_or_insert_default().mounts.get_or_insert_default();
    for volume in &artifact.volumes {
        let is_in_image = artifact.volumes_in_image.contains(volume);
        // The engine fills a new volume from the image. One that a tar will fill must start empty,
        // or it would get back the files that the guest had deleted.
        let options = MountVolumeOptions { no_copy: Some(!is_in_image), ..Default::default() };
        let target = Some(volume.to_string());
        match mounts.iter_mut().find(|mount| mount.target == target) {
            Some(anonymous) if anonymous.source.is_none() => {
                anonymous.volume_options = Some(options)
            }
            None if !is_in_image || config.read_only => {
                mounts.push(Mount {
                    typ: Some(MountType::VOLUME),
                    target,
                    volume_options: Some(options),
                    ..Default::default()
                });
            }
            _ => {}
        }
    }
}
