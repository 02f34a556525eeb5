//! The user's registry credentials, from where `docker login` keeps them.

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE};
use bollard::auth::DockerCredentials;
use docker_credential::CredentialRetrievalError::{
    HelperCommunicationError, HelperFailure, NoCredentialConfigured,
};
use docker_credential::{DockerCredential, get_credential_from_reader};
use sandbox_backend::background::blocking;
use sandbox_backend::host::variable;
use sandbox_backend::{Error, ErrorKind, Result};
use sandbox_spec::ImageRef;
use serde_json::Value;

use crate::endpoint::user_config;

const DOCKER_HUB: &str = "https://index.docker.io/v1/";

pub(super) async fn for_image(image: &ImageRef) -> Result<Option<DockerCredentials>> {
    let server = image
        .registry()
        .filter(|host| !matches!(*host, "docker.io" | "index.docker.io"))
        .unwrap_or(DOCKER_HUB);
    let (configs, server) = ([env_config()?, user_config()?], server.to_owned());
    blocking(move || {
        configs.into_iter().find_map(|config| look_up(config, &server).transpose()).transpose()
    })
    .await
}

fn look_up(mut config: Value, server: &str) -> Result<Option<DockerCredentials>> {
    let Some(settings) = config.as_object_mut() else { return Ok(None) };
    // As for the `docker` command, an empty name is no store, and a store outranks the file's own entries.
    let has_store = settings
        .get("credsStore")
        .is_some_and(|name| name.as_str().is_some_and(|it| !it.is_empty()));
    settings.remove(if has_store { "auths" } else { "credsStore" });

    let mut found =
        DockerCredentials { serveraddress: Some(server.to_owned()), ..Default::default() };
    match get_credential_from_reader(config.to_string().as_bytes(), server) {
        Ok(DockerCredential::IdentityToken(token)) => found.identitytoken = Some(token),
        Ok(DockerCredential::UsernamePassword(user, password)) => {
            (found.username, found.password) = (Some(user), Some(password));
        }
        // A helper that has nothing for the server fails, and the pull goes on without credentials.
        Err(NoCredentialConfigured | HelperFailure { .. }) => return Ok(None),
        Err(HelperCommunicationError) => {
            let helper = config["credHelpers"][server].as_str().or(config["credsStore"].as_str());
            let message = format!(
                "cannot run docker-credential-{}; install it, or take it out of Docker's config.json",
                helper.unwrap_or_default()
            );
            return Err(Error::new(ErrorKind::Io, message));
        }
        Err(cause) => {
            let message = format!(
                "cannot read the credentials for {server}: {cause}; run `docker login` again"
            );
            return Err(Error::new(ErrorKind::Invalid, message).with_source(cause));
        }
    }
    Ok(Some(found))
}

/// CI systems hand over a `config.json` in this variable, and its entries come first.
fn env_config() -> Result<Value> {
    let Some(json) = variable("DOCKER_AUTH_CONFIG") else { return Ok(Value::Null) };
    serde_json::from_str(json.trim_start_matches('\u{feff}')).map_err(|cause| {
        let message = format!("DOCKER_AUTH_CONFIG is not JSON ({cause}); mend it, or unset it");
        Error::new(ErrorKind::Invalid, message)
    })
}

/// bollard writes credentials in plain base64. The engine reads base64url, and ignores what is not.
pub(super) fn with_url_safe_header(api: bollard::Docker) -> bollard::Docker {
    api.with_request_modifier(|mut request| {
        if let Some(header) = request.headers_mut().get_mut("X-Registry-Auth")
            && let Ok(json) = BASE64_STANDARD.decode(&*header)
            && let Ok(url_safe) = BASE64_URL_SAFE.encode(json).parse()
        {
            *header = url_safe;
        }
        request
    })
}
