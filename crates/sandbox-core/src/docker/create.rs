//! Making a sandbox's container, from its image or from a checkpoint.

use super::{Docker, settings};
use crate::Result;
use crate::backend::{Instance, Saved};

impl Docker {
    pub(super) async fn make(
        &self,
        sandbox: &mut Instance,
        saved: Option<Saved<'_>>,
    ) -> Result<()> {
        let body = settings::body(&sandbox.record, saved.map(|saved| saved.artifact))?;
        self.create_container(sandbox, body).await?;
        match saved {
            Some(saved) => self.fill_volumes(sandbox, saved).await,
            None => Ok(()),
        }
    }
}
