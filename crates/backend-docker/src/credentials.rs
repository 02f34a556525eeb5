//! The user's registry credentials, as the engine takes them.

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE};
use bollard::auth::DockerCredentials;
use docker_logins::{self as logins, Login};
use sandbox_backend::Result;
use sandbox_spec::ImageRef;

pub(super) async fn for_image(image: &ImageRef) -> Result<Option<DockerCredentials>> {
    let Some(login) = logins::for_image(image).await? else { return Ok(None) };
    let serveraddress = Some(logins::server_of(image).to_owned());
    let mut found = DockerCredentials { serveraddress, ..Default::default() };
    match login {
        Login::IdentityToken(token) => found.identitytoken = Some(token),
        Login::Password(user, password) => {
            (found.username, found.password) = (Some(user), Some(password));
        }
    }
    Ok(Some(found))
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
