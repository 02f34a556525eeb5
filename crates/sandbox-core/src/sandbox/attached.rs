//! The workload's own streams, for a caller that runs it in the foreground.

use std::fmt;

use super::Sandbox;
use crate::backend::{Resize, Writer};
use crate::{Logs, Result};

/// The ends of a workload, from its first byte. See [`Client::start_attached`](crate::Client::start_attached).
#[non_exhaustive]
pub struct Attached {
    /// Its output, byte for byte. It ends with the workload, which stalls while this is not read.
    pub output: Logs,
    /// Its input, if the spec keeps that open. Shut it down to end it, unless there is a terminal.
    pub stdin: Option<Writer>,
    /// Set if it has a terminal.
    pub resize: Option<Resize>,
}

impl Attached {
    /// Output alone.
    pub fn new(output: Logs) -> Self {
        Self { output, stdin: None, resize: None }
    }
}

impl fmt::Debug for Attached {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Attached").finish_non_exhaustive()
    }
}

pub(crate) type OnAttach<'a> = Box<dyn FnOnce(Attached) + Send + 'a>;

impl Sandbox {
    /// Starts the workload, and hands its streams to `on_attach`.
    pub(super) async fn launch(&self, on_attach: Option<OnAttach<'_>>) -> Result<()> {
        let is_attended = on_attach.is_some();
        let launch = |mut instance| async move {
            let attached = if is_attended { self.backend.attach(&instance).await? } else { None };
            self.backend.launch(&mut instance).await.map(|()| (instance, attached))
        };
        let attached = self.launch_on_free_ports(launch).await?;
        if let Some(on_attach) = on_attach {
            on_attach(match attached {
                Some(attached) => attached,
                None => Attached::new(self.follow_logs().await?),
            });
        }
        Ok(())
    }
}
