//! Starting a gateway, and putting a policy in force in it.

use docker_api::errors::Cause;
use docker_api::gateway::{Inspection, Network, shared_network};
use egress_gateway::{BOOTED, File, Surroundings, Walls, apply_command};
use futures_util::future::OptionFuture;
use gateway_driver::{converse, failed, secret_files, tar_of, unavailable};
use sandbox_backend::background::within;
use sandbox_backend::host::denied_addresses;
use sandbox_backend::{ErrorKind, ExecRequest, Instance, Result};
use sandbox_spec::{AllowRule, Argv, Config};
use serde::{Deserialize, Serialize};

use super::gateway_of;
use crate::Docker;
use crate::errors::cause;

/// The note of the boot that we gave a policy. Any other lets nothing out.
const BOOT: &str = "boot";

#[derive(Serialize, Deserialize)]
pub(super) struct Boot {
    started: String,
    surroundings: Surroundings,
}

impl Docker {
    /// Like [`Docker::open_gateway`], leaving a taken port to the launch, which can move to another.
    pub(crate) async fn open_gateway_early(&self, sandbox: &Instance) -> Result<()> {
        sandbox_backend::unless(ErrorKind::PortInUse, self.open_gateway(sandbox).await).map(drop)
    }

    /// Returns once the sandbox's gateway, if it has one, enforces its policy.
    pub(crate) async fn open_gateway(&self, sandbox: &Instance) -> Result<()> {
        let Some(gateway) = gateway_of(sandbox)? else { return Ok(()) };
        if gateway.has_note(BOOT)? && self.current_boot(&gateway).await?.is_some() {
            return Ok(());
        }
        let booted =
            within(self.timeouts.boot, "the gateway's start", self.boot(sandbox, &gateway));
        let Err(error) = booted.await else { return Ok(()) };
        self.stop_gateway(sandbox).await?;
        Err(match error.kind() {
            ErrorKind::Backend => unavailable(&sandbox.record.config, error),
            _ => error,
        })
    }

    async fn boot(&self, sandbox: &Instance, gateway: &Instance) -> Result<()> {
        let config = &sandbox.record.config;
        gateway.remove_note(BOOT)?;
        let network = OptionFuture::from(shared_network(config).map(async |name| {
            self.narrow::<Network>(self.api.inspect_network(name.as_str(), None).await)
        }));
        // None is cut short, for the engine would go on with it after a removal.
        let (printed, scouted, network, secrets) = futures_util::join!(
            self.start_and_listen(gateway),
            self.scout(sandbox),
            network,
            secret_files(sandbox)
        );
        let (printed, scouted) = (printed?, scouted?);
        let mut surroundings = Surroundings::parse(&(printed + &scouted.resolvers));
        surroundings.add_host_interfaces(&scouted.interfaces);
        surroundings.host_interfaces.extend(denied_addresses(config)?);
        let inspection = self.inspect_gateway(gateway).await?;
        inspection.complete(&mut surroundings, network.transpose()?.as_ref());

        let files = [Walls::new(config, &surroundings).files(), secrets?].concat();
        self.send_files(gateway, config, files).await?;
        let boot = Boot { started: inspection.boot().unwrap_or_default().to_owned(), surroundings };
        gateway.write_unsynced_note(BOOT, serde_json::json!(boot).to_string().as_bytes())
    }

    /// What the container prints before it waits for a policy.
    pub(super) async fn start_and_listen(&self, container: &Instance) -> Result<String> {
        let started = async {
            let output = self.attach_container(container).await?.output;
            let started = self.api.start_container(&self.container(container).await?, None).await;
            started.map(|()| output).map_err(self.about(container))
        };
        let mut output = started.await.map_err(|error| match cause(&error) {
            Some(Cause::ProgramMissing) => failed(error.to_string().as_bytes()),
            _ => error,
        })?;
        let mut printed = Vec::new();
        while let Some(chunk) = output.next().await? {
            printed.extend_from_slice(chunk.bytes());
            if let Some((before, _)) = String::from_utf8_lossy(&printed).split_once(BOOTED) {
                return Ok(before.to_owned());
            }
        }
        Err(failed(&printed))
    }

    async fn inspect_gateway(&self, gateway: &Instance) -> Result<Inspection> {
        self.narrow(self.api.inspect_container(&self.container(gateway).await?, None).await)
    }

    /// `None` unless it runs with the policy that we gave it.
    pub(super) async fn current_boot(&self, gateway: &Instance) -> Result<Option<Boot>> {
        let inspection = self.inspect_gateway(gateway).await?;
        let noted = gateway.note(BOOT)?.and_then(|note| serde_json::from_slice::<Boot>(&note).ok());
        Ok(noted.filter(|boot| inspection.boot() == Some(&boot.started)))
    }

    /// A gateway that is down gets the record's policy at its next boot.
    pub(super) async fn change_policy(
        &self,
        sandbox: &Instance,
        gateway: &Instance,
        revoked: &[AllowRule],
    ) -> Result<()> {
        let Some(boot) = self.current_boot(gateway).await? else { return Ok(()) };
        let config = &sandbox.record.config;
        let files = Walls::new(config, &boot.surroundings).revoking(revoked).files();
        self.send_files(gateway, config, files).await
    }

    async fn send_files(
        &self,
        gateway: &Instance,
        config: &Config,
        files: Vec<File>,
    ) -> Result<()> {
        self.run_in_gateway(gateway, apply_command(&config.secrets), &tar_of(&files)?).await
    }

    pub(super) async fn run_in_gateway(
        &self,
        gateway: &Instance,
        command: Vec<String>,
        input: &[u8],
    ) -> Result<()> {
        let mut request = ExecRequest::new(Argv::new(command)?);
        request.stdin = true;
        let run = async { converse(self.open_exec(gateway, &request).await?, input, 0).await };
        within(self.timeouts.call, "a command in the gateway", run).await.map(drop)
    }
}
