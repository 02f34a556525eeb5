//! The user's registry credentials, from where `docker login` keeps them.

use std::process::Stdio;

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE};
use bollard::auth::DockerCredentials;
use futures_util::AsyncWriteExt;
use sandbox_spec::ImageRef;
use serde_json::Value;

use super::endpoint::user_config;
use crate::client::variable;
use crate::{Error, ErrorKind, Result};

const DOCKER_HUB: &str = "https://index.docker.io/v1/";

pub(super) async fn for_image(image: &ImageRef) -> Result<Option<DockerCredentials>> {
    let server = image
        .registry()
        .filter(|host| !matches!(*host, "docker.io" | "index.docker.io"))
        .unwrap_or(DOCKER_HUB);
    let config = user_config()?;
    let from_env = stored(&env_config()?, server);
    let helper = config["credHelpers"][server]
        .as_str()
        .or(config["credsStore"].as_str())
        .filter(|name| !name.is_empty());
    let found = match helper {
        _ if from_env.is_some() => from_env,
        Some(helper) => ask_helper(helper, server).await.map_err(|cause| {
            Error::from(cause).context(format_args!("cannot run docker-credential-{helper}"))
        })?,
        None => stored(&config, server),
    };
    Ok(found.map(|(user, secret)| {
        let serveraddress = Some(server.to_owned());
        match user.as_str() {
            "<token>" => DockerCredentials {
                identitytoken: Some(secret),
                serveraddress,
                ..Default::default()
            },
            _ => DockerCredentials {
                username: Some(user),
                password: Some(secret),
                serveraddress,
                ..Default::default()
            },
        }
    }))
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

fn stored(config: &Value, server: &str) -> Option<(String, String)> {
    // Older clients stored a URL where newer ones store a host.
    let host = |key: &str| {
        key.rsplit("://").next().and_then(|rest| rest.split('/').next()).map(str::to_owned)
    };
    let (_, entry) =
        config["auths"].as_object()?.iter().find(|(key, _)| host(key) == host(server))?;
    if let Some(token) = entry["identitytoken"].as_str() {
        return Some(("<token>".to_owned(), token.to_owned()));
    }
    let pair = String::from_utf8(BASE64_STANDARD.decode(entry["auth"].as_str()?).ok()?).ok()?;
    pair.split_once(':').map(|(user, password)| (user.to_owned(), password.to_owned()))
}

/// A helper that has nothing for the server fails, and the pull goes on without credentials.
async fn ask_helper(helper: &str, server: &str) -> std::io::Result<Option<(String, String)>> {
    let mut command = async_process::Command::new(format!("docker-credential-{helper}"));
    let mut child = command
        .arg("get")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .kill_on_drop(true)
        .spawn()?;
    if let Some(mut stdin) = child.stdin.take() {
        stdin.write_all(server.as_bytes()).await?;
    }
    let reply: Value = serde_json::from_slice(&child.output().await?.stdout).unwrap_or_default();
    Ok(reply["Username"]
        .as_str()
        .zip(reply["Secret"].as_str())
        .map(|(user, secret)| (user.to_owned(), secret.to_owned())))
}
