//! Why msb has no networks.

use checkpoint_registry::NetworkRecord;
use sandbox_backend::abilities::Networks;
use sandbox_backend::{Error, ErrorKind, Result, async_trait};

use crate::Msb;

#[async_trait]
impl Networks for Msb {
    /// A rule that opens a host port to a guest is fixed at its boot, and so stays open to whatever
    /// binds that port once the peer is gone.
    fn check_networks(&self) -> Result<()> {
        Err(Error::new(
            ErrorKind::Unsupported,
            "msb cannot join sandboxes in a network: each microVM has its own, and reaches others \
             only through host ports; use the backend docker, or publish a port and allow it",
        ))
    }

    async fn create_network(&self, _: &NetworkRecord) -> Result<()> {
        self.check_networks()
    }

    async fn remove_network(&self, _: &NetworkRecord) -> Result<()> {
        self.check_networks()
    }
}
