//! Measuring a chain of checkpoints, to see whether the next should be flattened.

use std::sync::Arc;

use docker_api::inspection::Inspection;
use docker_api::reply::{HistoryStep, Image};
use docker_api::{Chain, LAYER_LIMIT};
use guest_protocol::script;
use sandbox_backend::{Exec, Guest, Instance, Result};

use super::COMMENT;
use crate::Docker;
use crate::inspect::{container_path, escaped, get_json};

impl Docker {
    pub(super) async fn should_flatten(
        &self,
        sandbox: &Instance,
        container: &Inspection,
        image: &Image,
    ) -> Result<bool> {
        if image.layers().len() >= LAYER_LIMIT {
            return Ok(true);
        }
        if sandbox.record.origin.is_none() {
            return Ok(false);
        }
        let history = format!("/images/{}/history", escaped(&container.image));
        let sized = container_path(&container.id) + "?size=true";
        let (history, writes): (Vec<HistoryStep>, Inspection) =
            tokio::try_join!(get_json(&self.slow_api, &history), get_json(&self.slow_api, &sized))
                .map_err(|error| self.failed(error))?;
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
