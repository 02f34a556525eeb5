//! Signing in to a repository, and trying a call again.

use std::fmt;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use docker_logins::{self as logins, Login};
use oci_client::client::{ClientConfig, ClientProtocol};
use oci_client::errors::OciDistributionError as Cause;
use oci_client::secrets::RegistryAuth;
use oci_client::{Client, Reference, RegistryOperation};
use sandbox_error::{Error, ErrorKind, Result};
use sandbox_io::background::blocking;
use sandbox_spec::ImageRef;

use crate::Settings;
use crate::failure::Failure;

const CONNECT_LIMIT: Duration = Duration::from_secs(15);

/// A repository, and one tag or digest in it. A clone shares its connections.
#[derive(Clone)]
pub struct Repository {
    pub(crate) client: Client,
    pub(crate) reference: Reference,
    pub(crate) auth: RegistryAuth,
    pub(crate) settings: Arc<Settings>,
    denial: Arc<str>,
}

impl fmt::Debug for Repository {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Repository({})", self.reference)
    }
}

impl Repository {
    /// Reaches the registry that `image` names, and signs in.
    pub async fn open(image: &ImageRef, settings: &Settings) -> Result<Self> {
        let reference = parse(image)?;
        let host = reference.registry();
        let login = match settings.logins.get(host) {
            Some(login) => Some(login.clone()),
            None => logins::for_image(image).await?,
        };
        let (auth, problem) = match login {
            Some(Login::Password(user, password)) => {
                let problem =
                    format!("refused the password of {user}, or gives that user no access");
                (RegistryAuth::Basic(user, password), problem)
            }
            Some(Login::IdentityToken(_)) => {
                (RegistryAuth::Anonymous, "wants a password, and yours is an identity token".into())
            }
            None => (RegistryAuth::Anonymous, "wants credentials, and you have none for it".into()),
        };
        let denial = format!("{host} {problem}; run `docker login {host}`").into();
        let client = connect(host, settings).await?;
        let this = Self { client, reference, auth, settings: Arc::new(settings.clone()), denial };
        // Later calls sign in by themselves, but would not say why that failed.
        this.call(|| this.client.auth(&this.reference, &this.auth, RegistryOperation::Pull))
            .await?;
        Ok(this)
    }

    /// Another repository or tag, with the same credentials. `None` if it is in another registry.
    pub fn beside(&self, image: &ImageRef) -> Option<Self> {
        let reference = parse(image).ok().filter(|other| other.registry() == self.host())?;
        Some(Self { reference, ..self.clone() })
    }

    /// The registry's host and port.
    pub fn host(&self) -> &str {
        self.reference.registry()
    }

    /// `HOST/REPOSITORY`, without the tag or digest.
    pub fn name(&self) -> String {
        format!("{}/{}", self.host(), self.reference.repository())
    }

    /// Makes a short call, and tries again while its failure may pass.
    pub(crate) async fn call<T, F>(&self, call: impl Fn() -> F) -> Result<T>
    where
        F: Future<Output = Result<T, Cause>>,
    {
        self.retry(|| self.once(call())).await
    }

    pub(crate) async fn once<T>(
        &self,
        call: impl Future<Output = Result<T, Cause>>,
    ) -> Result<T, Failure> {
        let answer = tokio::time::timeout(self.settings.silence, call).await;
        answer.map_err(|_| self.silent())?.map_err(|cause| self.failure(cause))
    }

    pub(crate) async fn retry<T, F>(&self, attempt: impl Fn() -> F) -> Result<T>
    where
        F: Future<Output = Result<T, Failure>>,
    {
        let mut failures = 0;
        loop {
            match attempt().await {
                Ok(done) => return Ok(done),
                Err(failure) => self.pause(failure, &mut failures).await?,
            }
        }
    }

    /// Waits for the next try, or fails if there is to be none.
    pub(crate) async fn pause(&self, failure: Failure, failures: &mut usize) -> Result<()> {
        let pause = self.settings.pauses.get(*failures).filter(|_| failure.may_pass);
        let Some(pause) = pause else { return Err(failure.error) };
        tracing::debug!("trying again in {pause:?}: {}", failure.error);
        *failures += 1;
        tokio::time::sleep(*pause).await;
        Ok(())
    }

    pub(crate) fn failure(&self, cause: Cause) -> Failure {
        Failure::of(self.host(), &self.denial, cause)
    }

    pub(crate) fn silent(&self) -> Failure {
        Failure::silent(self.host(), self.settings.silence)
    }
}

fn parse(image: &ImageRef) -> Result<Reference> {
    let read = |text: &str| {
        text.parse::<Reference>().map_err(|cause| {
            let message = format!("{image} is no reference: {cause}; use REGISTRY/NAME[:TAG]");
            Error::new(ErrorKind::Invalid, message)
        })
    };
    // The library refuses an IPv6 address, and takes `Host/name` for a name on Docker Hub.
    let Some(host) = image.registry().filter(|host| !host.contains('.')) else {
        return read(image.as_str());
    };
    let rest = read(&image.as_str().replacen(host, "localhost", 1))?;
    let (host, name) = (host.to_owned(), rest.repository().to_owned());
    Ok(match (rest.tag().map(str::to_owned), rest.digest().map(str::to_owned)) {
        (Some(tag), Some(digest)) => Reference::with_tag_and_digest(host, name, tag, digest),
        (None, Some(digest)) => Reference::with_digest(host, name, digest),
        (tag, None) => Reference::with_tag(host, name, tag.unwrap_or_else(|| "latest".to_owned())),
    })
}

async fn connect(host: &str, settings: &Settings) -> Result<Client> {
    let mut config = ClientConfig {
        protocol: ClientProtocol::HttpsExcept(settings.insecure.clone()),
        // Some registries take no chunks, and the rest take one request faster.
        use_monolithic_push: true,
        connect_timeout: Some(CONNECT_LIMIT),
        user_agent: concat!("sandkeep/", env!("CARGO_PKG_VERSION")),
        ..ClientConfig::default()
    };
    let name = match host.strip_prefix('[') {
        Some(rest) => rest.split(']').next(),
        None => host.split(':').next(),
    };
    let name = name.unwrap_or(host);
    if name == "localhost" || name.parse().is_ok_and(|address: IpAddr| address.is_loopback()) {
        // A proxy's loopback is not ours. Only naming a proxy turns those of the environment off.
        (config.http_proxy, config.no_proxy) = (Some(format!("http://{host}")), Some(name.into()));
    }
    // It reads the host's trust store.
    blocking(move || {
        // This fails if the program has chosen a provider, which then serves us too.
        #[allow(deprecated, reason = "the provider that rustls prefers takes minutes to compile")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        Client::try_from(config).map_err(|cause| {
            let message = "cannot set up TLS; install CA certificates, or set SSL_CERT_FILE";
            Error::new(ErrorKind::Unavailable, message).with_source(cause)
        })
    })
    .await
}
