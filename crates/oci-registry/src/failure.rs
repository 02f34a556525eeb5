//! Which failures are worth another try, and what the user is told of the rest.

use std::error::Error as StdError;
use std::time::Duration;

use oci_client::errors::{OciDistributionError as Cause, OciEnvelope, OciErrorCode};
use sandbox_error::{Error, ErrorKind};

use crate::settings::INSECURE_VARIABLE;

/// One try that failed.
#[derive(Debug)]
pub(crate) struct Failure {
    pub(crate) error: Error,
    pub(crate) may_pass: bool,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { error, may_pass: false }
    }
}

impl Failure {
    pub(crate) fn passing(kind: ErrorKind, message: String) -> Self {
        Self { error: Error::new(kind, message), may_pass: true }
    }

    pub(crate) fn silent(host: &str, limit: Duration) -> Self {
        let message = format!("{host} was silent for {limit:?}; check the network, and try again");
        Self::passing(ErrorKind::Timeout, message)
    }

    /// The connection could not be made, or broke.
    pub(crate) fn broken(host: &str, cause: &(dyn StdError + 'static)) -> Self {
        let causes = std::iter::successors(Some(cause), |&cause| cause.source());
        let last = causes.last().map(ToString::to_string).unwrap_or_default();
        let unreachable = |advice: &str| format!("cannot reach {host}: {last}; {advice}");
        // rustls's errors come wrapped in ways that differ by version, so only their text tells.
        let lasting = if last.contains("corrupt message") {
            format!("if it speaks plain HTTP, list it in {INSECURE_VARIABLE}")
        } else if last.contains("certificate") {
            "add its CA to this machine's trust store, or name it in SSL_CERT_FILE".to_owned()
        } else {
            let message = unreachable("check the name and the network, and try again");
            return Self::passing(ErrorKind::Unavailable, message);
        };
        Error::new(ErrorKind::Unavailable, unreachable(&lasting)).into()
    }

    /// `denial` is what to say if the registry would not let the user in.
    pub(crate) fn of(host: &str, denial: &str, cause: Cause) -> Self {
        let (status, said) = match cause {
            Cause::RequestError(cause) => match cause.status() {
                Some(status) => (status.as_u16(), status.to_string()),
                None => return Self::broken(host, &cause),
            },
            Cause::IoError(cause) => return Error::from(cause).into(),
            Cause::DigestError(cause) => return mismatch(host, cause).into(),
            Cause::UnauthorizedError { .. } | Cause::AuthenticationFailure(_) => (401, "".into()),
            Cause::RegistryError { envelope, .. } => (status_of(&envelope), words_of(&envelope)),
            Cause::ServerError { code, message, .. } => match serde_json::from_str(&message) {
                Ok(envelope) => (code, words_of(&envelope)),
                Err(_) => (code, format!("status {code} {message}")),
            },
            other => (400, other.to_string()),
        };
        // A registry's words reach a terminal.
        let said: String = said.trim().chars().filter(|c| !c.is_control()).take(300).collect();
        match status {
            401 | 403 => Error::new(ErrorKind::Denied, denial).into(),
            404 => {
                let message = format!("{host} does not have it ({said}); check the reference");
                Error::new(ErrorKind::NotFound, message).into()
            }
            408 | 429 | 500.. => {
                let message = format!("{host} failed: {said}; try again later");
                Self::passing(ErrorKind::Unavailable, message)
            }
            _ => Error::new(ErrorKind::Backend, format!("{host} refused it: {said}")).into(),
        }
    }
}

pub(crate) fn mismatch(host: &str, what: impl std::fmt::Display) -> Error {
    let message = format!("what {host} sent does not match its digest ({what}); push it again");
    Error::new(ErrorKind::BadArchive, message)
}

/// The library keeps the body of such a reply, and drops its status.
fn status_of(envelope: &OciEnvelope) -> u16 {
    use OciErrorCode::*;
    match envelope.errors.first().map(|error| &error.code) {
        Some(Unauthorized | Denied) => 403,
        Some(BlobUnknown | ManifestUnknown | NameUnknown | NotFound) => 404,
        Some(Toomanyrequests) => 429,
        _ => 400,
    }
}

fn words_of(envelope: &OciEnvelope) -> String {
    envelope.errors.iter().map(|error| error.message.as_str()).collect::<Vec<_>>().join(", ")
}
