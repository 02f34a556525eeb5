//! Reading the roots that a guest with secrets trusts.

use std::collections::HashMap;
use std::io::Read;

use egress_gateway::trust_command;
use gateway_driver::{FILE_LIMIT, OWN_ROOTS_LABEL, guest_bundle, named_files};
use sandbox_backend::transfer::read_tar;
use sandbox_backend::{Instance, Result};
use sandbox_spec::GuestPath;
use serde::Deserialize;
use tokio::io::AsyncReadExt;

use super::gateway_of;
use crate::Docker;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Container {
    config: Settings,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Settings {
    labels: Option<HashMap<String, String>>,
}

impl Docker {
    /// The value for [`OWN_ROOTS_LABEL`].
    pub(crate) async fn own_roots_label(&self, image: &str) -> Result<String> {
        let env = self.inspect_image(image).await?.unwrap_or_default().env;
        Ok(serde_json::Value::from_iter(named_files(&env)).to_string())
    }

    /// Gives a guest with secrets its bundle. The copies must be in.
    pub(crate) async fn share_trust(&self, sandbox: &Instance) -> Result<()> {
        let has_secrets = !sandbox.record.config.secrets.is_empty();
        let Some(gateway) = gateway_of(sandbox)?.filter(|_| has_secrets) else { return Ok(()) };
        let found = self.api.inspect_container(&self.container(sandbox).await?, None).await;
        let labels = self.narrow::<Container>(found)?.config.labels.unwrap_or_default();
        let of_image = labels.get(OWN_ROOTS_LABEL).and_then(|list| serde_json::from_str(list).ok());
        let read = |path| self.read_through_link(sandbox, path);
        let bundle = guest_bundle(sandbox, of_image.unwrap_or_default(), read).await?;
        self.run_in_gateway(&gateway, trust_command(), &bundle).await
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
