//! The workload's own streams, for a caller that runs it in the foreground.

use super::SandboxHandle;
use super::steps::StepLock;
use crate::{Attached, Result};

pub(crate) type OnAttach<'a> = Box<dyn FnOnce(Attached) + Send + 'a>;

impl SandboxHandle {
    /// Starts the workload, and hands its streams to `on_attach`.
    pub(super) async fn launch(
        &self,
        lock: &StepLock,
        on_attach: Option<OnAttach<'_>>,
    ) -> Result<()> {
        let is_attended = on_attach.is_some();
        let launch = |mut instance| async move {
            let attached = match self.backend.extras().streams.filter(|_| is_attended) {
                Some(streams) => Some(streams.attach(&instance).await?),
                None => None,
            };
            self.backend.launch(&mut instance).await.map(|()| (instance, attached))
        };
        let attached = self.launch_on_free_ports(lock, launch).await?;
        if let Some(on_attach) = on_attach {
            on_attach(match attached {
                Some(attached) => attached,
                None => Attached::new(self.follow_logs().await?),
            });
        }
        Ok(())
    }
}
