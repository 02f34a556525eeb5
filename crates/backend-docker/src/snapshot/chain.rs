//! Measuring a chain of checkpoints, to see whether the next should be flattened.

use std::sync::Arc;

use bollard::query_parameters::InspectContainerOptions;
use docker_api::{Chain, LAYER_LIMIT};
use guest_protocol::script;
use sandbox_backend::{Exec, Guest, Instance, Result};
use serde::Deserialize;

use super::{COMMENT, Container, Image};
use crate::Docker;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Step {
    size: u64,
    comment: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Writes {
    size_rw: Option<u64>,
}

impl Docker {
    pub(super) async fn should_flatten(
        &self,
        sandbox: &Instance,
        container: &Container,
        image: &Image,
    ) -> Result<bool> {
        if image.root.layers.as_ref().is_some_and(|layers| layers.len() >= LAYER_LIMIT) {
            return Ok(true);
        }
        if sandbox.record.origin.is_none() {
            return Ok(false);
        }
        let sized = Some(InspectContainerOptions { size: true });
        let (history, writes) = tokio::join!(
            self.slow_api.image_history(&container.image),
            self.slow_api.inspect_container(&container.id, sized)
        );
        let (history, writes): (Vec<Step>, Writes) = (self.narrow(history)?, self.narrow(writes)?);
        let (ours, base): (Vec<_>, Vec<_>) =
            history.iter().partition(|step| step.comment.as_deref() == Some(COMMENT));
        let chain = Chain {
            base: base.iter().map(|step| step.size).sum(),
            commits: ours.iter().map(|step| step.size).chain(writes.size_rw).collect(),
        };
        Ok(!chain.is_small() && chain.is_wasteful(self.existing_bytes(sandbox).await))
    }

    /// The engine could tell only by reading every file. A guest that is stopped or has no `du` cannot.
    async fn existing_bytes(&self, sandbox: &Instance) -> Option<u64> {
        let (backend, instance) = (Arc::new(self.clone()), Arc::new(sandbox.clone()));
        let guest = Guest::new(backend, instance, self.timeouts.call);
        let output = guest
            .require("measure the files", Exec::system(script("du -skx /", &[])))
            .await
            .ok()?;
        output.stdout_text().split_whitespace().next()?.parse::<u64>().ok()?.checked_mul(1024)
    }
}
