//! Finding the engine that the `docker` command would use.

use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::path::Path;

use docker_logins::{config_folder, read_json, user_config};
use host_system::socket;
use sandbox_backend::host::{local_address, variable};
use sandbox_backend::{Error, ErrorKind, Result};
use sandbox_spec::Port;
use serde::Deserialize;
use sha2::{Digest, Sha256};

use crate::Docker;

pub(super) fn from_env() -> Result<String> {
    if let Some(host) = variable("DOCKER_HOST") {
        let wants_tls = variable("DOCKER_TLS_VERIFY").or_else(|| variable("DOCKER_TLS")).is_some();
        let folder = || variable("DOCKER_CERT_PATH").map_or_else(config_folder, Into::into);
        return if wants_tls { over_tls(&host, &folder()) } else { Ok(host) };
    }
    let context = match variable("DOCKER_CONTEXT") {
        Some(context) => Some(context),
        None => user_config()?["currentContext"].as_str().map(str::to_owned),
    };
    match context.filter(|name| !matches!(name.as_str(), "" | "default")) {
        Some(name) => context_host(&config_folder(), &name),
        None => Ok(crate::sockets::find()),
    }
}

fn context_host(config: &Path, name: &str) -> Result<String> {
    let id = format!("{:x}", Sha256::digest(name));
    let meta = read_json(&config.join("contexts/meta").join(&id).join("meta.json"))?;
    let absent = || {
        Error::new(
            ErrorKind::Unavailable,
            format!("there is no Docker context {name}; see `docker context ls`"),
        )
    };
    let host = meta["Endpoints"]["docker"]["Host"].as_str().ok_or_else(absent)?;
    let folder = config.join("contexts/tls").join(id).join("docker");
    if folder.exists() { over_tls(host, &folder) } else { Ok(host.to_owned()) }
}

/// The folder is part of the endpoint, so that a later process finds it in the record.
fn over_tls(host: &str, folder: &Path) -> Result<String> {
    let Some(address) = host.strip_prefix("tcp://") else { return Ok(host.to_owned()) };
    let folder = std::path::absolute(folder).map_err(Error::at(folder))?;
    Ok(format!("https://{}#{}", address.trim_end_matches('/'), folder.display()))
}

/// The address and the folder of certificates, if the engine is reached over TLS.
pub(super) fn tls_parts(host: &str) -> Option<(&str, &Path)> {
    let (address, folder) = host.strip_prefix("https://")?.split_once('#')?;
    Some((address, Path::new(folder)))
}

pub(super) fn connect(host: &str) -> Result<bollard::Docker> {
    // bollard calls a socket that it may not look at missing.
    if let Some(Err(cause)) = host.strip_prefix("unix://").map(std::fs::metadata) {
        return Err(unreachable(host, &cause));
    }
    #[cfg(feature = "tls")]
    if let Some((address, folder)) = tls_parts(host) {
        let api = crate::tls::Tls::new(address, folder)?.api();
        return api.map_err(|cause| unreachable(host, &cause));
    }
    let connect = match host.split_once("://") {
        // Over bollard's own pipe, a command would never see the end of its input.
        Some((socket::SCHEME, pipe)) if cfg!(windows) => {
            let pipe = pipe.to_owned();
            let api = crate::transport::api_over("http://docker".to_owned(), move || {
                let pipe = pipe.clone();
                async move { socket::connect(&pipe).await }
            });
            return api.map_err(|cause| unreachable(host, &cause));
        }
        Some((socket::SCHEME, _)) => bollard::Docker::connect_with_local,
        Some(("tcp" | "http", _)) => bollard::Docker::connect_with_http,
        _ => return Err(no_transport(host)),
    };
    connect(host, 120, bollard::API_DEFAULT_VERSION).map_err(|cause| unreachable(host, &cause))
}

fn no_transport(host: &str) -> Error {
    let advice = match tls_parts(host) {
        Some(_) => "this build has no TLS; turn on sandbox-core's feature docker-tls",
        None if cfg!(windows) => "only npipe:// and tcp:// are supported; set DOCKER_HOST to one",
        None => {
            "only unix:// and tcp:// are supported; forward its socket (`ssh -L`), and set DOCKER_HOST to that"
        }
    };
    Error::new(ErrorKind::Unavailable, format!("cannot reach Docker at {host}: {advice}"))
}

pub(super) fn unreachable(host: &str, cause: &(dyn std::error::Error + 'static)) -> Error {
    let advice = match cause.downcast_ref().map(io::Error::kind) {
        Some(io::ErrorKind::PermissionDenied) => {
            "give this user permission to use the socket and its folder, as the group `docker` has"
        }
        Some(io::ErrorKind::InvalidData) if tls_parts(host).is_some() => {
            "check that the certificates are this engine's, and that its own names this host"
        }
        _ => "install and start Docker, or set DOCKER_HOST",
    };
    Error::new(ErrorKind::Unavailable, format!("cannot reach Docker at {host}: {cause}; {advice}"))
}

/// A published port is on the engine's machine, which may not be this one.
pub(super) fn address(host: &str, port: &Port) -> Result<SocketAddr> {
    let published = local_address(port)?;
    let remote = host
        .split_once("://")
        .filter(|(scheme, _)| *scheme != socket::SCHEME)
        .and_then(|(_, engine)| engine.split('#').next()?.to_socket_addrs().ok()?.next());
    match remote.filter(|engine| !engine.ip().is_loopback()) {
        Some(engine) if port.bind.is_unspecified() => {
            Ok(SocketAddr::new(engine.ip(), published.port()))
        }
        Some(_) if port.bind.is_loopback() => Err(Error::new(
            ErrorKind::Unsupported,
            format!("{port} is on the loopback of the engine at {host}; publish it on 0.0.0.0"),
        )),
        _ => Ok(published),
    }
}

impl Docker {
    pub(crate) async fn version(&self) -> Result<String> {
        #[derive(Deserialize)]
        #[serde(rename_all = "PascalCase")]
        struct Reply {
            version: String,
        }
        self.get("/version").await.map(|reply: Reply| reply.version)
    }
}
