//! Starting a sandbox from an image.

use std::sync::Arc;

use checkpoint_registry::{Id, SandboxRecord};
use jiff::Timestamp;
use sandbox_backend::background::random_id;
use sandbox_backend::host::resolve;
use sandbox_backend::{Backend, ImageInfo, lacks};
use sandbox_spec::{Argv, Config, ImageRef, NewFile, PullPolicy, Ready, Signal, Spec, Workload};

use super::{Client, check_host};
use crate::sandbox::{Origin, Start};
use crate::{Attached, Error, ErrorKind, Result, Sandbox, TerminalSize};

impl Client {
    /// Starts a sandbox and returns once it is ready. It is removed when the result is dropped.
    ///
    /// A workload that has already ended is a result, not a failure: see [`Sandbox::wait`].
    pub async fn start(&self, spec: Spec) -> Result<Sandbox> {
        let (sandbox, files) = self.claim_new(spec).await?;
        sandbox.create(Origin::Image { files, on_attach: None }).await
    }

    /// Like [`Client::start`], and hands the workload's streams to `on_attach` once it runs.
    ///
    /// That comes before the on-boot commands and the checks, so read the output while this call
    /// goes on. `size` is the first size of the terminal, if the spec asks for one.
    pub async fn start_attached(
        &self,
        spec: Spec,
        size: Option<TerminalSize>,
        on_attach: impl FnOnce(Attached) + Send,
    ) -> Result<Sandbox> {
        let (sandbox, files) = self.claim_new(spec).await?;
        if let Some(size) = size {
            sandbox.instance().note_terminal_size(size)?;
        }
        sandbox.create(Origin::Image { files, on_attach: Some(Box::new(on_attach)) }).await
    }

    /// Returns the spec's files apart, for no record holds them.
    pub(super) async fn claim_new(&self, spec: Spec) -> Result<(Sandbox, Vec<NewFile>)> {
        let mut config = check_host(&spec.build()?)?;
        self.check_secrets(&config)?;
        for copy in &config.copies {
            resolve(&copy.host, &format!("the source of the copy to {}", copy.guest))?;
        }
        let backend = self.backend().await?;
        backend.check(&config)?;
        self.finish_build(&mut config).await?;

        let (workload, digest) = if backend.capabilities().pulls_at_create {
            (Workload::new(Argv::new(["sleep", "infinity"])?, Signal::terminate()), None)
        } else {
            let image = self.fetch_image(&*backend, &config.image, config.pull).await?;
            image.complete(&mut config);
            (image.workload(&config)?, Some(image.digest))
        };
        let files = std::mem::take(&mut config.files);
        let sandbox = self.claim(backend, config, workload, None).await?;
        sandbox.note_start(&Start::Image(digest)).await.map(|()| (sandbox, files))
    }

    pub(crate) async fn fetch_image(
        &self,
        backend: &dyn Backend,
        image: &ImageRef,
        policy: PullPolicy,
    ) -> Result<ImageInfo> {
        if policy != PullPolicy::Always
            && let Some(found) = backend.image(image).await?
        {
            return Ok(found);
        }
        if policy != PullPolicy::Never {
            self.progress().step(format!("pulling {image}"));
            backend
                .pull(image, self.progress())
                .await
                .map_err(|error| error.context(format_args!("cannot pull {image}")))?;
        }
        backend.image(image).await?.ok_or_else(|| {
            let backend = backend.location().backend;
            Error::new(
                ErrorKind::ImageMissing,
                format!("{backend} has no image {image}; load it, or allow a pull"),
            )
        })
    }

    /// Records a sandbox that does not exist yet, and returns the guard that would remove it.
    pub(crate) async fn claim(
        &self,
        backend: Arc<dyn Backend>,
        config: Config,
        workload: Workload,
        origin: Option<Id>,
    ) -> Result<Sandbox> {
        self.require_checks(&*backend, &config)?;
        if !config.host_ports.is_empty() && !backend.capabilities().reaches_host_ports {
            return Err(lacks(&*backend, "let a guest reach a port of this machine"));
        }
        if let (Some(_), Some(network)) = (origin, &config.network) {
            self.require_network(network).await?;
        }
        self.sweep_once(&backend.location()).await?;
        self.prepare_gateway(&*backend, &config).await?;
        let id = random_id();
        let name =
            config.name.clone().map_or_else(|| format!("sk-{:.10}", id.to_string()).parse(), Ok)?;
        let mut record =
            SandboxRecord::new(id, name, backend.location(), config, workload, Timestamp::now());
        record.origin = origin;
        record.companions = backend.companions(&record);

        if let Some(sandbox) = self.try_claim(&backend, &record).await? {
            return Ok(sandbox);
        }
        // Its holder may be on its way out.
        self.removals().wait_for_name(&record.name).await;
        self.remove_if_abandoned(&record.name).await?;
        let name = &record.name;
        self.try_claim(&backend, &record).await?.ok_or_else(|| {
            Error::new(
                ErrorKind::NameTaken,
                format!("the sandbox {name} exists; remove it, or choose another name"),
            )
        })
    }

    pub(crate) async fn prepare_gateway(
        &self,
        backend: &dyn Backend,
        config: &Config,
    ) -> Result<()> {
        match backend.extras().gateways {
            Some(gateways) => gateways.prepare_gateway(config, self.progress()).await,
            None => Ok(()),
        }
    }

    /// `None` if the name is taken.
    async fn try_claim(
        &self,
        backend: &Arc<dyn Backend>,
        record: &SandboxRecord,
    ) -> Result<Option<Sandbox>> {
        let (client, backend, record) = (self.clone(), backend.clone(), record.clone());
        self.finish_guarded(Some((&record).into()), async move {
            let stored = record.clone();
            let owner = client.store(move |store| store.insert_sandbox(&stored)).await?;
            let sandbox = owner.map(|owner| Sandbox::new(client, backend, record, Some(owner)));
            Ok(sandbox.inspect(Sandbox::watch))
        })
        .await
    }

    /// Refuses a readiness check that could never pass.
    pub(crate) fn require_checks(&self, backend: &dyn Backend, config: &Config) -> Result<()> {
        config.ready.iter().try_for_each(|check| match check {
            Ready::Custom(name) => self.custom_check(name).map(drop),
            // A start has replaced it with the image's command, if there is one.
            _ if check.needs_image() => {
                let (backend, image) = (backend.location().backend, &config.image);
                let message = format!("{backend} reports no health check for {image}; wait for a command, a port or a log line");
                Err(Error::new(ErrorKind::Unsupported, message))
            }
            _ => Ok(()),
        })
    }
}
