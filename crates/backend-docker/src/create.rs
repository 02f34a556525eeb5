//! Making a sandbox's container, from its image or from a checkpoint.

use checkpoint_registry::Artifact;
use docker_api::ports::reachable_by;
use docker_api::settings;
use sandbox_backend::{Instance, Result, Saved};
use sandbox_spec::GuestPath;
use serde_json::Value;

use crate::container::CONTAINER_ID;
use crate::errors::refused;
use crate::snapshot::{self, VOLUMES_LABEL};
use crate::{Docker, ports};

impl Docker {
    pub(super) async fn make(
        &self,
        sandbox: &mut Instance,
        saved: Option<Saved<'_>>,
    ) -> Result<()> {
        sandbox.remove_note(CONTAINER_ID)?;
        sandbox.record.ports = ports::choose(&sandbox.record.config.ports, &sandbox.record.ports);

        let mut config = sandbox.record.config.clone();
        if !config.ports.is_empty() {
            config.ports = reachable_by(self.route().await?, &sandbox.record.ports);
        }
        if !config.mounts.is_empty()
            && let Some(caller) = self.caller().await?
        {
            for mount in &mut config.mounts {
                mount.host = caller.host_path(&mount.host)?;
            }
        }
        let mut settings =
            settings::container(&config, &sandbox.record.workload.argv).map_err(refused)?;
        let Some(saved) = saved else { return self.create_container(sandbox, settings).await };
        rest_on(&mut settings, saved.artifact);
        self.create_container(sandbox, settings).await?;
        self.fill_volumes(sandbox, saved).await
    }
}

/// Turns the settings of a new container into those of a restored one.
fn rest_on(settings: &mut Value, artifact: &Artifact) {
    settings["Image"] = snapshot::tag(artifact.id).into();
    let in_image = Value::from_iter(artifact.volumes_in_image.iter().map(GuestPath::as_str));
    settings["Labels"][VOLUMES_LABEL] = in_image.to_string().into();
    for volume in &artifact.volumes {
        settings::restore_volume(settings, volume, artifact.volumes_in_image.contains(volume));
    }
}
