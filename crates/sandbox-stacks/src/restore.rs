//! Bringing back a copy of a stack.

use sandbox_core::spec::Volume;
use sandbox_core::{Client, ErrorKind, RestoreOptions, Result};

use crate::launch::{Recipe, Site, Source};
use crate::role::{Role, sandbox_name};
use crate::saved::{Part, shared_volumes};
use crate::{Stack, StackCheckpoint};

impl Stack {
    /// Makes a copy with its own network, volumes and host ports, and returns once it is ready.
    ///
    /// A service that had ended, such as a migration, has its files and is not started.
    /// If the checkpoint has been replaced and its state freed, the replacement is restored.
    pub async fn restore(keep: &Client, saved: &StackCheckpoint) -> Result<Self> {
        restore_newest(keep, saved, None).await
    }

    /// Like [`Stack::restore`], for a copy of this name.
    pub async fn restore_as(keep: &Client, saved: &StackCheckpoint, name: &str) -> Result<Self> {
        restore_newest(keep, saved, Some(name)).await
    }
}

async fn restore_newest(
    keep: &Client,
    saved: &StackCheckpoint,
    name: Option<&str>,
) -> Result<Stack> {
    let mut saved = saved.clone();
    loop {
        let error = match restore_once(keep, &saved, name).await {
            Err(error) if error.kind() == ErrorKind::ArtifactMissing => error,
            restored => return restored,
        };
        saved = match StackCheckpoint::get(keep, &saved.name).await {
            Ok(newer) if !newer.services().eq(saved.services()) => newer,
            _ => return Err(error),
        };
    }
}

async fn restore_once(keep: &Client, saved: &StackCheckpoint, name: Option<&str>) -> Result<Stack> {
    let site = Site::claim(keep, name).await?;
    let recipes = saved.parts.iter().map(|part| recipe(part, &site)).collect::<Result<_>>()?;
    site.launch(recipes).await
}

fn recipe(part: &Part, site: &Site) -> Result<Recipe> {
    let (name, config) = (sandbox_name(&site.name, &part.role.service)?, &part.checkpoint.config);
    let role = Role { sandbox: name.to_string(), ..part.role.clone() };
    // The services share their binds as the file says. The launch refuses those that hold data.
    let mut options = RestoreOptions::default().name(name).share_mounts();
    if config.network.is_some() {
        options = options.network(&site.network);
        options.aliases.clone_from(&config.aliases);
    }
    for (name, Volume { guest, read_only, .. }) in shared_volumes(config) {
        let name = site.network.volume(name)?;
        options.volumes.push(Volume::new(Some(name), guest.clone(), *read_only));
    }
    let mut checkpoint = part.checkpoint.clone();
    checkpoint.config.labels.merge(&role.labels(&site.name)?);
    let shares_volumes = !options.volumes.is_empty();
    Ok(Recipe { role, source: Source::Saved(Box::new((checkpoint, options))), shares_volumes })
}
