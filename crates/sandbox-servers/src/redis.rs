//! Redis: an empty server, or a copy of one that was filled once.

use std::fmt;
use std::net::SocketAddr;

use sandbox_core::blocking::{self, block_on};
use sandbox_core::spec::Config;
use sandbox_core::testing::SeedError;
use sandbox_core::{Checkpoint, Client, Exec, Ready, Result, Sandbox, Spec};

use crate::server::{publishing, url_part};
use crate::{Server, storage};

const PORT: u16 = 6379;

/// Where the official image keeps its data.
const DATA: &str = "/data";

/// Describes a Redis server. The default is the official image, `redis:8`, with no password.
///
/// For options of the sandbox, such as a network or a limit, make one `From` a [`Spec`].
#[derive(Clone)]
#[must_use]
pub struct Redis {
    base: Spec,
    password: Option<String>,
}

/// A Redis that was filled once, and saved.
#[derive(Debug, Clone)]
pub struct Seed {
    client: Client,
    checkpoint: Checkpoint,
    redis: Redis,
}

impl Default for Redis {
    fn default() -> Self {
        Self::new("redis:8")
    }
}

impl From<Spec> for Redis {
    fn from(base: Spec) -> Self {
        Self { base, password: None }
    }
}

impl Redis {
    /// One from an image that starts as the official one does.
    pub fn new(image: impl AsRef<str>) -> Self {
        Spec::new(image).into()
    }

    /// Has it ask for this password. An empty one is none.
    pub fn password(self, password: impl Into<String>) -> Self {
        Self { password: Some(password.into()).filter(|it| !it.is_empty()), ..self }
    }

    /// The spec of the server, for the calls of [`Client`] itself.
    pub fn spec(&self) -> Result<Spec> {
        let config = self.base.clone().build()?;
        let words = config.command.as_ref().map(|it| it.words().to_vec()).unwrap_or_default();
        // The port opens, and `redis-cli ping` exits with 0, while the saved data is still loading.
        let spec = publishing(config, PORT).ready(Ready::log("Ready to accept connections"));
        Ok(match &self.password {
            Some(password) => {
                spec.command(words.into_iter().chain(["--requirepass".into(), password.clone()]))
            }
            None => spec,
        })
    }

    /// The URL of this server at `address`, which for another sandbox is `ALIAS:6379`.
    pub fn url_at(&self, address: impl fmt::Display) -> String {
        match &self.password {
            Some(password) => format!("redis://:{}@{address}", url_part(password)),
            None => format!("redis://{address}"),
        }
    }

    /// Starts an empty server.
    pub async fn start(&self, keep: &Client) -> Result<Server> {
        self.server(keep.start(self.spec()?).await?)
    }

    /// Finds the seed of this server and `key`, or builds it once: see [`Client::seed`].
    ///
    /// `fill` is given the server's URL.
    pub async fn seed_with(
        &self,
        keep: &Client,
        key: impl AsRef<[u8]>,
        fill: impl AsyncFnOnce(&str) -> Result<(), SeedError>,
    ) -> Result<Seed> {
        let fill = async |sandbox: &Sandbox| {
            fill(&self.url_at(sandbox.address(PORT)?)).await?;
            Ok(self.finish_seed(sandbox).await?)
        };
        Ok(self.seed(keep, keep.seed(seed_key(key.as_ref()), self.seed_spec()?, fill).await?))
    }

    /// Like [`Redis::start`], without async.
    pub fn start_blocking(&self, keep: &blocking::Client) -> Result<Server<blocking::Sandbox>> {
        block_on(self.start(keep.as_async())).map(Server::into_blocking)
    }

    /// Like [`Redis::seed_with`], without async.
    pub fn seed_with_blocking(
        &self,
        keep: &blocking::Client,
        key: impl AsRef<[u8]>,
        fill: impl FnOnce(&str) -> Result<(), SeedError>,
    ) -> Result<Seed> {
        let fill = |sandbox: &blocking::Sandbox| {
            fill(&self.url_at(sandbox.address(PORT)?))?;
            Ok(block_on(self.finish_seed(sandbox.as_async()))?)
        };
        Ok(self.seed(keep.as_async(), keep.seed(seed_key(key.as_ref()), self.seed_spec()?, fill)?))
    }

    fn seed_spec(&self) -> Result<Spec> {
        let config = self.spec()?.build()?;
        storage::check("Redis", &config, [flag(&config, "--dir").unwrap_or(DATA)])?;
        Ok(config.into())
    }

    /// A server that runs with `--save ""` writes nothing when it stops.
    async fn finish_seed(&self, sandbox: &Sandbox) -> Result<()> {
        let config = self.spec()?.build()?;
        let mut ask = Exec::new(["redis-cli", "--raw"]).input(b"SAVE\nCONFIG GET dir\n".to_vec());
        if let Some(password) = flag(&config, "--requirepass") {
            ask = ask.env("REDISCLI_AUTH", password);
        }
        let output = sandbox.exec(ask).await?;
        let replies = output.stdout_text();
        if replies.lines().next() != Some("OK") {
            // A config file may hold the password, or rename the command. Its stop can still save.
            tracing::warn!("Redis did not take SAVE: redis-cli {}", output.summary());
        }
        storage::check("Redis", &config, replies.lines())
    }

    fn seed(&self, keep: &Client, checkpoint: Checkpoint) -> Seed {
        Seed { client: keep.clone(), checkpoint, redis: self.clone() }
    }

    fn server(&self, sandbox: Sandbox) -> Result<Server> {
        let address: SocketAddr = sandbox.address(PORT)?;
        Ok(Server::new(sandbox, address, self.url_at(address)))
    }
}

/// Seeds that have the user's key alone were built without a `SAVE`, and may be empty.
fn seed_key(own: &[u8]) -> Vec<u8> {
    [b"saved redis ", own].concat()
}

/// The value of the last such flag in the server's command.
fn flag<'a>(config: &'a Config, name: &str) -> Option<&'a str> {
    let words = config.command.as_ref()?.words();
    words.windows(2).rfind(|pair| pair[0] == name).map(|pair| pair[1].as_str())
}

/// Without its password.
impl fmt::Debug for Redis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Redis").finish_non_exhaustive()
    }
}

impl Seed {
    /// Restores a server of one's own, with the seed's data.
    pub async fn server(&self) -> Result<Server> {
        self.redis.server(self.client.restore(&self.checkpoint).await?)
    }

    /// Like [`Seed::server`], without async.
    pub fn server_blocking(&self) -> Result<Server<blocking::Sandbox>> {
        block_on(self.server()).map(Server::into_blocking)
    }

    /// Its checkpoint, for a pool or a restore with options.
    pub fn checkpoint(&self) -> &Checkpoint {
        &self.checkpoint
    }
}
