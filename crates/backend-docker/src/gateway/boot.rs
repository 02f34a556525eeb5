//! Starting a gateway, and putting a policy in force in it.

use docker_api::errors::Cause;
use docker_api::gateway::shared_network;
use egress_gateway::{BOOTED, Surroundings};
use futures_util::future::OptionFuture;
use gateway_driver::{Driver, converse, failed, secret_files, unavailable};
use sandbox_backend::background::within;
use sandbox_backend::host::denied_addresses;
use sandbox_backend::{ErrorKind, ExecRequest, Instance, Result, async_trait};
use sandbox_spec::Argv;

use super::gateway_of;
use crate::Docker;
use crate::errors::cause;

impl Docker {
    /// Like [`Docker::open_gateway`], leaving a taken port to the launch, which can move to another.
    pub(crate) async fn open_gateway_early(&self, sandbox: &Instance) -> Result<()> {
        sandbox_backend::unless(ErrorKind::PortInUse, self.open_gateway(sandbox).await).map(drop)
    }

    /// Returns once the sandbox's gateway, if it has one, enforces its policy.
    pub(crate) async fn open_gateway(&self, sandbox: &Instance) -> Result<()> {
        let Some(gateway) = gateway_of(sandbox)? else { return Ok(()) };
        if self.enforced(&gateway).await?.is_some() {
            return Ok(());
        }
        let booted =
            within(self.timeouts.boot, "the gateway's start", self.boot(sandbox, &gateway));
        let Err(error) = Box::pin(booted).await else { return Ok(()) };
        self.stop_gateway(sandbox).await?;
        Err(match error.kind() {
            ErrorKind::Backend => unavailable(&sandbox.record.config, error),
            _ => error,
        })
    }

    async fn boot(&self, sandbox: &Instance, gateway: &Instance) -> Result<()> {
        let config = &sandbox.record.config;
        gateway.remove_note(Self::NOTE)?;
        let network = OptionFuture::from(
            shared_network(config).map(|name| self.inspect_network(name.as_str())),
        );
        // None of these is cancelled, because the engine would finish it even after a removal.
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
        let inspection = self.inspect(gateway).await?;
        inspection.complete(&mut surroundings, network.transpose()?.as_ref());

        let boot = inspection.boot().unwrap_or_default();
        let note = self.enforce(gateway, config, boot, surroundings, secrets?).await?;
        gateway.write_unsynced_note(Self::NOTE, note.as_bytes())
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
}

#[async_trait]
impl Driver for Docker {
    const NOTE: &'static str = "boot";

    async fn gateway_boot(&self, gateway: &Instance) -> Result<Option<String>> {
        Ok(self.inspect(gateway).await?.boot().map(str::to_owned))
    }

    async fn run_in_gateway(
        &self,
        gateway: &Instance,
        command: Vec<String>,
        input: &[u8],
    ) -> Result<Vec<u8>> {
        let mut request = ExecRequest::new(Argv::new(command)?);
        request.stdin = true;
        let run = async { converse(self.open_exec(gateway, &request).await?, input, 0).await };
        within(self.timeouts.call, "a command in the gateway", run).await
    }
}
