//! What an image brings to a sandbox.

use sandbox_spec::{Config, Env, Ready, Signal, Workload};

use crate::Result;

/// An image's defaults. An empty text stands for one that the image does not set.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct ImageInfo {
    /// Tells this content from any other that has had the name.
    pub digest: String,
    /// The entrypoint.
    pub entrypoint: Vec<String>,
    /// The command.
    pub command: Vec<String>,
    /// The variables.
    pub env: Env,
    /// The user.
    pub user: String,
    /// The working folder.
    pub workdir: String,
    /// The signal that asks the workload to end.
    pub stop_signal: String,
    /// The command of its health check, if the backend can read one.
    pub health_check: Option<Vec<String>>,
}

impl ImageInfo {
    /// What a sandbox of this image runs.
    pub fn workload(&self, config: &Config) -> Result<Workload> {
        let stop_signal = config.stop_signal.clone().unwrap_or_else(|| {
            self.stop_signal.to_ascii_uppercase().parse().unwrap_or_else(|_| Signal::terminate())
        });
        Ok(Workload::new(config.resolve_argv(&self.entrypoint, &self.command)?, stop_signal))
    }

    /// Fills in what the spec leaves to the image, so that a checkpoint needs no image to tell it.
    pub fn complete(&self, config: &mut Config) {
        config.user = config.user.take().or_else(|| self.user.parse().ok());
        config.workdir = config.workdir.take().or_else(|| self.workdir.parse().ok());
        // Commands run under a shell, which may drop a name such as `a.b` unless it is set again.
        let is_plain = |key: &str| {
            !key.starts_with(|c: char| c.is_ascii_digit())
                && key.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_')
        };
        for (key, value) in self.env.iter().filter(|(key, _)| !is_plain(key)) {
            if config.env.get(key).is_none() {
                let _valid_in_one_env = config.env.set(key, value);
            }
        }
        if let Some(command) = &self.health_check {
            for check in config.ready.iter_mut().filter(|check| **check == Ready::HealthCheck) {
                *check = Ready::exec(command);
            }
        }
    }
}
