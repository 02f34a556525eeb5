//! `sandkeep egress`.

use clap::Subcommand;
use sandbox_core::{Client, Result};

use crate::Ui;

/// Prove what a sandbox can reach
#[derive(Debug, Subcommand)]
pub(crate) enum Egress {}

impl Egress {
    pub(crate) async fn run(self, _: &Client, _: &Ui) -> Result<u8> {
        match self {}
    }
}

/// The flags of `run` that make it require a `filtered` verdict.
#[derive(Debug, clap::Args)]
pub(super) struct RequireFlags {}

impl RequireFlags {
    pub(super) fn resolve(&self) -> Result<Option<sandbox_core::spec::EgressRequirement>> {
        Ok(None)
    }
}
