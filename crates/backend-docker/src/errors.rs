//! The engine's failures as errors of ours.

use bollard::errors::Error as Engine;
use docker_api::errors::{Cause, Failure, classify};
use docker_api::settings::Refusal;
use sandbox_backend::{Error, ErrorKind, PortTaken};

use crate::Docker;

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
            // The reply to a HEAD has no body.
            Engine::DockerResponseServerError { status_code, message } if message.is_empty() => {
                Error::new(
                    ErrorKind::Backend,
                    format!(
                        "docker answered with the status {status_code}; its log has the reason"
                    ),
                )
            }
            Engine::DockerResponseServerError { message, .. }
            | Engine::DockerStreamError { error: message } => of_failure(classify(&message)),
            Engine::RequestTimeoutError => Error::new(
                ErrorKind::Timeout,
                format!("the Docker engine at {} did not answer in time", self.host),
            ),
            Engine::JsonDataError { message, .. } => {
                Error::new(ErrorKind::Backend, format!("cannot read Docker's reply: {message}"))
            }
            Engine::JsonSerdeError { err } => {
                Error::new(ErrorKind::Backend, format!("cannot read Docker's reply: {err}"))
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
}

/// What the engine gave as the cause, if the error is one of its refusals.
pub(crate) fn cause(error: &Error) -> Option<Cause> {
    error.find::<Failure>().map(|failure| failure.cause)
}

fn of_failure(failure: Failure) -> Error {
    if let Some(port) = failure.taken_port() {
        let error = Error::new(ErrorKind::PortInUse, format!("docker: {failure}"));
        return error.with_source(PortTaken { port, source: failure.into() });
    }
    let kind = match failure.cause {
        Cause::NameTaken => ErrorKind::NameTaken,
        Cause::BindSourceMissing => ErrorKind::HostResourceMissing,
        Cause::NoSuchContainer => ErrorKind::NotFound,
        Cause::NoSuchImage => ErrorKind::ImageMissing,
        Cause::NotRunning => ErrorKind::NotRunning,
        Cause::Paused => ErrorKind::Paused,
        Cause::PortInUse => ErrorKind::PortInUse,
        Cause::ShuttingDown => {
            let error =
                Error::of(ErrorKind::Unavailable, failure).context("docker is shutting down");
            return error.noting("try again once it is back");
        }
        _ => ErrorKind::Backend,
    };
    Error::of(kind, failure).context("docker")
}

pub(crate) fn refused(refusal: Refusal) -> Error {
    match refusal {
        Refusal::NotText(_) => Error::of(ErrorKind::Invalid, refusal),
        _ => Error::of(ErrorKind::Unsupported, refusal),
    }
}
