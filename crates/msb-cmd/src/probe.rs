//! The call that boots a throwaway guest, to see what a policy lets through.

use std::net::IpAddr;

use sandbox_spec::{Config, NetworkPolicy, SandboxName};

use crate::{Boot, Invocation, Refusal};

/// How a throwaway guest differs from what its [`Config`] says.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Probe {
    copied: Option<(bool, Vec<String>)>,
    shows_every_answer: bool,
    host_addresses: Vec<IpAddr>,
}

impl Probe {
    /// Takes the policy of another sandbox in place of the config's, as rules in msb's own grammar.
    #[must_use]
    pub fn copied_policy(self, allows_by_default: bool, rules: Vec<String>) -> Self {
        Self { copied: Some((allows_by_default, rules)), ..self }
    }

    /// Passes on DNS answers with private addresses. By default msb sends such a query out and
    /// then says that the name does not exist, which would hide the leak.
    #[must_use]
    pub fn show_every_answer(self, shows_every_answer: bool) -> Self {
        Self { shows_every_answer, ..self }
    }

    /// See [`Boot::host_addresses`].
    #[must_use]
    pub fn host_addresses(self, host_addresses: Vec<IpAddr>) -> Self {
        Self { host_addresses, ..self }
    }

    /// Boots from the image, which msb must already have.
    pub fn create(&self, name: &SandboxName, config: &Config) -> Result<Invocation, Refusal> {
        let mut config = config.clone();
        if self.copied.is_some() {
            config.policy = NetworkPolicy::Default;
        }
        let mut call = Boot::new(name, &config).host_addresses(&self.host_addresses).create()?;
        if let Some((allows_by_default, rules)) = &self.copied {
            call = call
                .flag("net-default", if *allows_by_default { "allow" } else { "deny" })
                .flags("net-rule", rules)
                .flag("net-strict", false);
        }
        Ok(if self.shows_every_answer { call.word("--no-dns-rebind-protection") } else { call })
    }
}
