//! A client's settings for OCI registries.

use checkpoint_oci::Settings;
use sandbox_backend::host::variable;
use sandbox_spec::ImageRef;

use super::ClientBuilder;
use crate::{Error, ErrorKind, Result};

/// What the builder was told.
#[derive(Debug, Default)]
pub(super) struct RegistryOptions {
    settings: Option<Settings>,
    seeds: Option<String>,
}

#[derive(Debug)]
pub(crate) struct Registries {
    pub(crate) settings: Settings,
    pub(crate) seeds: Option<ImageRef>,
}

impl RegistryOptions {
    pub(super) fn resolve(self) -> Result<Registries> {
        let seeds = self.seeds.or_else(|| variable("SANDKEEP_SEED_REPOSITORY"));
        let seeds = seeds.map(|text| match text.parse::<ImageRef>() {
            Ok(name) if name.registry().is_some() && !name.is_versioned() => Ok(name),
            _ => Err(Error::new(
                ErrorKind::Invalid,
                format!("{text:.80?} cannot hold seeds; give REGISTRY/NAME, with no tag"),
            )),
        });
        let settings = self.settings.unwrap_or_else(Settings::from_env);
        Ok(Registries { settings, seeds: seeds.transpose()? })
    }
}

impl ClientBuilder {
    /// How a push or a pull reaches a registry. Default: [`Settings::from_env`].
    pub fn registries(mut self, settings: Settings) -> Self {
        self.registries.settings = Some(settings);
        self
    }

    /// Shares [seeds](crate::Client::seed) through `REGISTRY/NAME`. Default: `SANDKEEP_SEED_REPOSITORY`.
    ///
    /// A seed that is not here is pulled from there, and one that had to be built is pushed.
    pub fn seed_repository(mut self, repository: impl Into<String>) -> Self {
        self.registries.seeds = Some(repository.into());
        self
    }
}
