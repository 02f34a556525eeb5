//! Egress checks: a throwaway guest gets the policy that msb reports for the sandbox.

use egress_probe::{Platform, Settings};
use futures_util::FutureExt;
use msb_classify::reply;
use msb_cmd::Probe;
use sandbox_backend::abilities::{EgressProbes, MakeProbe, PROBE_LIFETIME, Placement, Subject};
use sandbox_backend::host::denied_addresses;
use sandbox_backend::{Error, ErrorKind, Result, async_trait, unless};
use sandbox_spec::NetworkPolicy;

use crate::Msb;
use crate::errors::{refused, unreadable};
use crate::machine_name::machine;

#[async_trait]
impl EgressProbes for Msb {
    async fn placement(&self, subject: Subject<'_>, settings: &Settings) -> Result<Placement> {
        let (probe, allows_public) = match subject {
            Subject::Spec(config) => (Probe::default(), config.policy.reaches_internet()),
            Subject::Sandbox(sandbox) => {
                let asked = self.call(&msb_cmd::sandbox::inspect(&machine(sandbox)?)).await;
                let printed = unless(ErrorKind::NotFound, asked)?;
                let printed = printed.ok_or_else(|| Error::not_running(&sandbox.record.name))?;
                Probe::copying(
                    &reply::inspect(&printed.stdout).map_err(unreadable)?.effective().network,
                )
                .map_err(refused)?
            }
        };
        let (msb, is_copy) = (self.clone(), matches!(subject, Subject::Sandbox(_)));
        let probe = probe.show_every_answer(settings.dns_name.is_some());
        let probe = probe.host_addresses(denied_addresses(subject.config())?);
        let guest: MakeProbe = Box::new(move |mut guest| {
            async move {
                let config = &mut guest.record.config;
                if is_copy {
                    // What we asked for does not count: msb may have dropped it.
                    config.policy = NetworkPolicy::Default;
                }
                config.limits.memory = Some("256M".parse()?);
                config.limits.lifetime = Some(PROBE_LIFETIME);
                msb.boot_with(&mut guest, true, |name, config| probe.create(name, config)).await
            }
            .boxed()
        });
        Ok(Placement::new(Platform::msb(allows_public), guest, None))
    }
}
