//! Reading the roots that a guest with secrets trusts.

use std::io::Read;

use gateway_driver::{Driver, FILE_LIMIT, OWN_ROOTS_LABEL, named_files};
use sandbox_backend::transfer::read_tar;
use sandbox_backend::{Instance, Result};
use sandbox_spec::GuestPath;
use tokio::io::AsyncReadExt;

use super::gateway_of;
use crate::Docker;

impl Docker {
    /// The value for [`OWN_ROOTS_LABEL`].
    pub(crate) async fn own_roots_label(&self, image: &str) -> Result<String> {
        let env = self.inspect_image(image).await?.unwrap_or_default().env;
        Ok(serde_json::Value::from_iter(named_files(&env)).to_string())
    }

    /// Gives a guest with secrets its certificates. Call it after the spec's files are copied in.
    pub(crate) async fn share_trust(&self, sandbox: &Instance) -> Result<()> {
        let has_secrets = !sandbox.record.config.secrets.is_empty();
        let Some(gateway) = gateway_of(sandbox)?.filter(|_| has_secrets) else { return Ok(()) };
        let container = self.inspect(sandbox).await?;
        let of_image =
            container.label(OWN_ROOTS_LABEL).and_then(|list| serde_json::from_str(list).ok());
        let read = |path| self.read_through_link(sandbox, path);
        self.send_bundle(&gateway, sandbox, of_image.unwrap_or_default(), read).await
    }

    async fn read_through_link(&self, sandbox: &Instance, path: GuestPath) -> Result<Vec<u8>> {
        match self.read_file(sandbox, &path).await? {
            link if link.is_empty() => {
                self.read_file(sandbox, &self.resolve(sandbox, &path).await?).await
            }
            text => Ok(text),
        }
    }

    async fn read_file(&self, sandbox: &Instance, path: &GuestPath) -> Result<Vec<u8>> {
        let (mut tar, mut text) = (Vec::new(), Vec::new());
        self.pack(sandbox, path).await?.take(FILE_LIMIT as u64).read_to_end(&mut tar).await?;
        if let Some(entry) = read_tar(&tar[..]).entries()?.next() {
            entry?.read_to_end(&mut text)?;
        }
        Ok(text)
    }
}
