//! `sandkeep relay`.

use clap::Subcommand;
use sandbox_core::{Client, Result};

use crate::Ui;

/// Mount a relayfile workspace in a sandbox
#[derive(Debug, Subcommand)]
pub(crate) enum Relay {}

impl Relay {
    pub(crate) async fn run(self, _: &Client, _: &Ui) -> Result<u8> {
        match self {}
    }
}
