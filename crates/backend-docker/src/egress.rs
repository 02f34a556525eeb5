//! Egress checks: one probe container joins the sandbox's network, and another the host's.

use docker_api::errors::Cause;
use docker_api::inspection::Network;
use docker_api::settings;
use egress_probe::{Platform, Settings};
use futures_util::FutureExt;
use sandbox_backend::abilities::{
    EgressProbes, GatewayState, Gateways, MakeProbe, Placement, Subject,
};
use sandbox_backend::{Error, ErrorKind, Instance, Result, State, async_trait, unless};
use sandbox_spec::{NetworkName, NetworkPolicy};
use serde_json::{Value, json};

use crate::Docker;
use crate::errors::{cause, refused};
use crate::gateway::gateway_of;

const MEMORY: i64 = 128 << 20;

/// Where a probe looks from.
enum Place {
    /// A network's name, or another container's stack.
    Mode(String),
    /// Behind a gateway of its own, with the policy and the network of its record.
    Gateway,
}

#[async_trait]
impl EgressProbes for Docker {
    async fn placement(&self, subject: Subject<'_>, settings: &Settings) -> Result<Placement> {
        let (config, place) = (subject.config(), self.place_of(subject).await?);
        // A dial takes up to eight processes.
        let dials =
            (settings.targets.len() + settings.allowed.len()).min(2 * Settings::MAX_TARGETS);
        let processes = 64 + 8 * dials as i64;
        let host = self.place_probe(Place::Mode("host".to_owned()), processes);
        let platform = match egress_gateway::is_needed(config) {
            true => Platform::Gateway,
            false => Platform::Docker,
        };
        Ok(Placement::new(platform, self.place_probe(place, processes), Some(host)))
    }

    async fn bridge(&self, name: &NetworkName) -> Result<String> {
        let network = self.probed_network(name).await?;
        network.bridge_name().ok_or_else(|| {
            let driver = &network.driver;
            let refusal =
                format!("the network {name} has the driver {driver}; only a bridge can be closed");
            Error::new(ErrorKind::Unsupported, refusal)
        })
    }
}

impl Docker {
    async fn place_of(&self, subject: Subject<'_>) -> Result<Place> {
        if let Subject::Sandbox(sandbox) = subject {
            let Some(gateway) = gateway_of(sandbox)? else {
                return self.network_mode_of(sandbox).await.map(Place::Mode);
            };
            // A guest that has outlived its gateway is left with a stack of its own.
            if matches!(self.container_state(sandbox).await?, State::Running | State::Paused) {
                return self.network_mode_of(sandbox).await.map(Place::Mode);
            }
            if self.gateway_state(sandbox).await? == Some(GatewayState::Up) {
                return Ok(Place::Mode(format!("container:{}", self.container(&gateway).await?)));
            }
        }
        let config = subject.config();
        if let Some(name) = &config.network {
            self.probed_network(name).await?;
        }
        Ok(match (&config.policy, &config.network) {
            (NetworkPolicy::Allow(_) | NetworkPolicy::Public, _) => Place::Gateway,
            (NetworkPolicy::Default, Some(name)) => Place::Mode(name.to_string()),
            (NetworkPolicy::Default, None) => Place::Mode("default".to_owned()),
            _ => Place::Mode("none".to_owned()),
        })
    }

    async fn probed_network(&self, name: &NetworkName) -> Result<Network> {
        match self.inspect_network(name.as_str()).await {
            Err(error) if cause(&error) == Some(Cause::NoSuchNetwork) => Err(Error::new(
                ErrorKind::NotFound,
                format!("Docker has no network {name}; `docker network ls` lists them"),
            )),
            reply => reply,
        }
    }

    /// A container that is not running has no network stack to join, so the probe takes its place.
    async fn network_mode_of(&self, sandbox: &Instance) -> Result<String> {
        let container = unless(ErrorKind::NotFound, self.inspect(sandbox).await)?;
        let container = container.ok_or_else(|| Error::gone(&sandbox.record.name))?;
        match container.networks()[..] {
            _ if container.state.running => Ok(format!("container:{}", container.id)),
            [only] => Ok(only.to_owned()),
            _ => Err(Error::new(
                ErrorKind::Unsupported,
                format!(
                    "{} is not on exactly one network, so it can be checked only while it runs",
                    sandbox.record.name
                ),
            )),
        }
    }

    fn place_probe(&self, place: Place, processes: i64) -> MakeProbe {
        let docker = self.clone();
        Box::new(move |mut probe| {
            async move {
                let network_mode = match place {
                    Place::Mode(mode) => mode,
                    Place::Gateway => {
                        format!("container:{}", docker.open_own_gateway(&probe).await?)
                    }
                };
                let mut settings =
                    settings::container(&probe.record.config, &probe.record.workload.argv)
                        .map_err(refused)?;
                settings["User"] = "65534:65534".into();
                settings["HostConfig"] = confined(&network_mode, processes);
                docker.fit_limits(&mut settings, "the probe runs without those limits").await?;
                docker.create_container(&probe, settings).await?;
                docker.start_container(&docker.api, &mut probe).await
            }
            .boxed()
        })
    }
}

fn confined(network_mode: &str, processes: i64) -> Value {
    json!({
        "NetworkMode": network_mode,
        "CapDrop": ["ALL"],
        "SecurityOpt": ["no-new-privileges"],
        "ReadonlyRootfs": true,
        "Memory": MEMORY,
        "MemorySwap": MEMORY,
        "NanoCpus": 1_000_000_000,
        "PidsLimit": processes,
    })
}
