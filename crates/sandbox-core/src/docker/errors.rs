//! The engine's failures as errors of ours, and its replies as narrow types of ours.

use bollard::errors::Error as Engine;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Docker;
use crate::{Error, ErrorKind, Result};

/// The HTTP status that the engine refused with.
pub(crate) fn status(error: &Engine) -> Option<u16> {
    match error {
        Engine::DockerResponseServerError { status_code, .. } => Some(*status_code),
        _ => None,
    }
}

impl Docker {
    pub(crate) fn failed(&self, error: Engine) -> Error {
        match error {
            Engine::DockerResponseServerError { message, .. }
            | Engine::DockerStreamError { error: message } => {
                Error::new(kind_of(&message), format!("docker: {}", message.trim()))
            }
            Engine::RequestTimeoutError => Error::new(
                ErrorKind::Timeout,
                format!("the Docker engine at {} did not answer in time", self.host),
            ),
            Engine::JsonDataError { message, .. } => {
                Error::new(ErrorKind::Backend, format!("cannot read Docker's reply: {message}"))
            }
            other => {
                let root = std::iter::successors(
                    Some(&other as &(dyn std::error::Error + 'static)),
                    |error| error.source(),
                )
                .last();
                super::endpoint::unreachable(&self.host, root.unwrap_or(&other))
            }
        }
    }

    /// Reads only the keys of `T`, so that a key which we do not use cannot fail the call.
    pub(crate) fn narrow<T: DeserializeOwned>(
        &self,
        reply: Result<impl Serialize, Engine>,
    ) -> Result<T> {
        let narrowed = match reply {
            Ok(whole) => serde_json::to_value(whole).and_then(serde_json::from_value),
            Err(Engine::JsonDataError { contents, .. }) => serde_json::from_str(&contents),
            Err(error) => return Err(self.failed(error)),
        };
        narrowed.map_err(|cause| {
            Error::new(ErrorKind::Backend, format!("cannot read Docker's reply: {cause}"))
        })
    }
}

fn kind_of(message: &str) -> ErrorKind {
    const SIGNS: &[(&str, ErrorKind)] = &[
        ("is already in use by container", ErrorKind::NameTaken),
        ("bind source path does not exist", ErrorKind::HostResourceMissing),
        ("no such container", ErrorKind::NotFound),
        ("no such image", ErrorKind::ImageMissing),
        ("is not running", ErrorKind::NotRunning),
        ("is paused", ErrorKind::Paused),
        ("port is already allocated", ErrorKind::PortInUse),
        ("address already in use", ErrorKind::PortInUse),
    ];
    let message = message.to_lowercase();
    SIGNS
        .iter()
        .find(|(sign, _)| message.contains(sign))
        .map_or(ErrorKind::Backend, |(_, kind)| *kind)
}
