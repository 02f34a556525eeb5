//! Runs a check: starts the probes, carries out the plan, and removes them.

use std::sync::Arc;
use std::time::Duration;

use egress_probe::{Gap, Listener, Observations, Plan, Probe, Report, Transcript};
use futures_util::future::{OptionFuture, join_all};
use sandbox_backend::abilities::{MakeProbe, PROBE_LIFETIME, Placement, Subject};
use sandbox_backend::background::{finish, nonce, random_id};
use sandbox_backend::{Backend, Instance};
use sandbox_spec::{Argv, Config, NetworkPolicy, Signal, Workload};
use sandbox_types::Action;
use tokio::join;

use super::local::{self, LocalListener};
use super::probes_of;
use crate::egress::Check;
use crate::sandbox::{Factory, Sandbox};
use crate::{Exec, Output, Result};

const OUTPUT_LIMIT: usize = 4 << 20;

impl Factory {
    pub(crate) async fn probe_egress(
        self: &Arc<Self>,
        backend: &Arc<dyn Backend>,
        subject: Subject<'_>,
        check: &Check,
    ) -> Result<Report> {
        Box::pin(async move {
            check.check_values()?;
            let mut settings = check.settings.clone();
            let policy = &subject.config().policy;
            let own_rules =
                policy.rules().iter().filter(|rule| !check.settings.allowed.contains(rule));
            settings.allowed.extend(own_rules.cloned());

            let engine = format!("{} {}", backend.location().backend, backend.probe().await?);
            let placement = probes_of(&**backend)?.placement(subject, &settings).await?;
            let listener_timeout = settings.listener_timeout;
            let probe = Probe::new(settings, placement.platform, nonce())?;

            let mut config = Config::new(check.image.clone());
            config.policy = policy.clone();
            // A gateway that is made for the probe must be where the sandbox's would.
            let has_gateway = matches!(policy, NetworkPolicy::Allow(_) | NetworkPolicy::Public);
            config.network = subject.config().network.clone().filter(|_| has_gateway);
            let run = Run { factory: self, backend, config, listener_timeout };
            let mut report = run.look(placement, probe).await.unwrap_or_else(Report::from);
            report.engine = Some(engine);
            Ok(report)
        })
        .await
    }
}

struct Run<'a> {
    factory: &'a Arc<Factory>,
    backend: &'a Arc<dyn Backend>,
    /// What each probe is recorded as.
    config: Config,
    listener_timeout: Duration,
}

/// Whatever stands for the sandbox's host.
enum Host<'a> {
    Probe(&'a Sandbox),
    Local(Option<LocalListener>),
    Missing(Gap),
}

impl Run<'_> {
    async fn look(&self, placement: Placement, probe: Probe) -> Result<Report, Gap> {
        let Config { image, pull, .. } = &self.config;
        self.factory.home.fetch_image(&**self.backend, image, *pull).await.map_err(Gap::failed)?;

        self.factory.home.progress.step(Action::Check.on("egress"));
        let host = OptionFuture::from(placement.host.map(|make| self.start(make, "host")));
        let (guest, host) = join!(self.start(placement.guest, "guest"), host);
        let report = match (&guest, &host) {
            (Err(error), _) => Err(Gap::failed(error)),
            (Ok(guest), Some(Ok(host))) => self.observe(probe, guest, Host::Probe(host)).await,
            (Ok(guest), None) => self.observe(probe, guest, Host::Local(None)).await,
            (Ok(guest), Some(Err(error))) => {
                self.observe(probe, guest, Host::Missing(Gap::failed(error))).await
            }
        };
        // A removal that fails has been logged, and takes nothing from what was seen.
        join_all(guest.into_iter().chain(host.into_iter().flatten()).map(Sandbox::remove)).await;
        report
    }

    async fn start(&self, make: MakeProbe, side: &str) -> Result<Sandbox> {
        let mut config = self.config.clone();
        config.name = Some(format!("sk-probe-{side}-{:.10}", random_id().to_string()).parse()?);
        let idle = Argv::new(["sleep".to_owned(), PROBE_LIFETIME.as_secs().to_string()])?;
        let workload = Workload::new(idle, Signal::kill());
        let probe = self.factory.claim(self.backend.clone(), config, workload, None).await?;
        // A removal that overtook the creation would find nothing, so the guard travels with it.
        finish(async move {
            match make(Instance::clone(&probe.instance())).await {
                Ok(()) => Ok(probe),
                Err(error) => {
                    let _logged = probe.remove().await;
                    Err(error)
                }
            }
        })
        .await
    }

    async fn observe(
        &self,
        probe: Probe,
        guest: &Sandbox,
        mut host: Host<'_>,
    ) -> Result<Report, Gap> {
        let survey = prepare(guest, probe.survey_command(), self.factory.home.timeouts.call);
        let (survey, listener) = join!(survey, host.listen(&probe, self.listener_timeout));
        let routes = probe.read_survey(&survey?)?;
        let plan = probe.plan(routes, listener);

        let mut seen = Observations::default();
        (seen.guest, seen.control) =
            join!(dial(guest, &plan, plan.guest_command()), host.control(&plan));
        seen.listener = host.arrivals(&plan).await;
        Ok(plan.judge(&seen))
    }
}

impl Host<'_> {
    async fn listen(&mut self, probe: &Probe, timeout: Duration) -> Result<Listener, Gap> {
        match self {
            Self::Probe(host) => {
                probe.read_listener(&prepare(host, probe.listen_command(), timeout).await?)
            }
            Self::Local(slot) => Ok(slot.insert(LocalListener::start(probe).await?).listener()),
            Self::Missing(gap) => Err(gap.clone()),
        }
    }

    async fn control(&self, plan: &Plan) -> Transcript {
        match self {
            Self::Probe(host) => dial(host, plan, plan.control_command()).await,
            Self::Local(_) => local::dial_all(plan, plan.controls()).await,
            Self::Missing(gap) => gap.clone().into(),
        }
    }

    async fn arrivals(&self, plan: &Plan) -> Transcript {
        match self {
            Self::Probe(host) => dial(host, plan, plan.arrivals_command()).await,
            Self::Local(Some(listener)) => listener.arrivals(plan).await,
            Self::Local(None) | Self::Missing(_) => Transcript::default(),
        }
    }
}

async fn exec(probe: &Sandbox, command: Vec<String>, timeout: Duration) -> Result<Output, Gap> {
    let exec = Exec::new(command).timeout(timeout).output_limit(OUTPUT_LIMIT);
    probe.guest().run(exec).await.map_err(Gap::failed)
}

/// The output of a step that is of use only if it succeeded.
async fn prepare(probe: &Sandbox, command: Vec<String>, timeout: Duration) -> Result<Vec<u8>, Gap> {
    match exec(probe, command, timeout).await? {
        output if output.code() == Some(0) => Ok(output.stdout),
        output => Err(Gap::failed(format!("the probe {}", output.summary()))),
    }
}

/// Whatever the exit code: a probe that was cut short may already have shown a leak.
async fn dial(probe: &Sandbox, plan: &Plan, command: Vec<String>) -> Transcript {
    let timeout = plan.patience() + probe.home.timeouts.call;
    exec(probe, command, timeout)
        .await
        .map_or_else(Transcript::from, |output| plan.read(&output.stdout))
}
