//! A kubeconfig's context as a client's settings, with the proxy that kubectl would use.
//!
//! kube's own loader fails on a `NO_PROXY` with an empty entry, sends a cluster on loopback to the
//! proxy, and takes a domain in `NO_PROXY` not to cover its subdomains. So it is not used.

use std::fmt::Display;

use kube::Config;
use kube::config::{AuthInfo, Cluster, ExecAuthCluster};
use kubernetes_api::proxy::is_exempt;
use rustls_pki_types::CertificateDer;
use rustls_pki_types::pem::PemObject;
use sandbox_backend::host::variable;
use sandbox_backend::{Error, ErrorKind, Result};

use crate::errors::innermost;

pub(crate) fn of_context(cluster: &Cluster, user: &AuthInfo) -> Result<Config> {
    let server = cluster.server.as_deref().unwrap_or_default().parse();
    let mut config = Config::new(server.map_err(|cause| unusable("server", cause))?);
    // This conversion reads the authority from its file or its base64.
    let loaded = ExecAuthCluster::try_from(cluster);
    let loaded = loaded.map_err(|cause| unusable("certificate authority", innermost(&cause)))?;
    if let Some(pem) = &loaded.certificate_authority_data {
        let roots = CertificateDer::pem_slice_iter(pem).map(|root| root.map(|it| it.to_vec()));
        let roots = roots.collect::<Result<_, _>>();
        config.root_cert = Some(roots.map_err(|cause| unusable("certificate authority", cause))?);
    }
    config.accept_invalid_certs = cluster.insecure_skip_tls_verify.unwrap_or(false);
    config.disable_compression = cluster.disable_compression.unwrap_or(false);
    config.tls_server_name.clone_from(&cluster.tls_server_name);
    config.auth_info = user.clone();
    if let Some(plugin) = config.auth_info.exec.as_mut().filter(|it| it.provide_cluster_info) {
        plugin.cluster = Some(loaded);
    }
    choose_proxy(&mut config, cluster)?;
    Ok(config)
}

fn choose_proxy(config: &mut Config, cluster: &Cluster) -> Result<()> {
    let either_case = |name: &str| variable(name).or_else(|| variable(&name.to_lowercase()));
    let server = &config.cluster_url;
    let (host, port) = (server.host().unwrap_or_default(), server.port_u16().unwrap_or(443));
    let from_variable = either_case("HTTPS_PROXY").filter(|_| {
        server.scheme_str() == Some("https")
            && !is_exempt(host, port, &either_case("NO_PROXY").unwrap_or_default())
    });
    let (proxy, origin) = match (&cluster.proxy_url, from_variable) {
        (Some(url), _) if !url.is_empty() => (url.clone(), "the kubeconfig's proxy-url"),
        (_, Some(url)) => (url, "HTTPS_PROXY"),
        _ => return Ok(()),
    };
    let scheme = if proxy.contains("://") { "" } else { "http://" };
    config.proxy_url = format!("{scheme}{}", proxy.trim()).parse().ok();
    match config.proxy_url.as_ref().and_then(|url| url.scheme_str()) {
        Some("http" | "https" | "socks5" | "socks5h") => Ok(()),
        // The value is not shown, for it may hold a password.
        _ => {
            let message = format!("{origin} is no http, https or socks5 URL; fix it, or unset it");
            Err(Error::new(ErrorKind::Invalid, message))
        }
    }
}

fn unusable(part: &str, cause: impl Display) -> Error {
    let message = format!("cannot use the kubeconfig's {part}: {cause}; fix the kubeconfig");
    Error::new(ErrorKind::Unavailable, message)
}
