//! What is chosen for a whole cluster, and not for one sandbox.

use kubernetes_api::{BadSetting, Placement};
use sandbox_backend::host::variable;
use sandbox_backend::{Error, ErrorKind, Result};

/// Where pods run, and where their checkpoints go.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Settings {
    /// `HOST[:PORT][/PATH]`, below which checkpoints and loaded images go. Nodes must reach it.
    pub registry: Option<String>,
    /// How this machine reaches registries.
    pub registries: oci_registry::Settings,
    /// The runtime class, node selector, tolerations and pull secrets.
    pub placement: Placement,
    /// Whether a pod that fits no node waits for one, as from an autoscaler, or fails at once.
    pub waits_for_nodes: bool,
}

impl Settings {
    /// Reads `SANDKEEP_REGISTRY`, `SANDKEEP_INSECURE_REGISTRIES` and each `SANDKEEP_KUBERNETES_*`.
    pub fn from_env() -> Result<Self> {
        let mut placement = Placement::default();
        placement.runtime_class = variable("SANDKEEP_KUBERNETES_RUNTIME_CLASS");
        placement.pull_secrets =
            list("SANDKEEP_KUBERNETES_PULL_SECRETS", |name| Ok(name.to_owned()))?;
        placement.tolerations = list("SANDKEEP_KUBERNETES_TOLERATIONS", str::parse)?;
        list("SANDKEEP_KUBERNETES_NODE_SELECTOR", |label| placement.select(label))?;
        Ok(Self {
            registry: variable("SANDKEEP_REGISTRY"),
            registries: oci_registry::Settings::from_env(),
            placement,
            waits_for_nodes: switch("SANDKEEP_KUBERNETES_WAIT_FOR_NODES")?,
        })
    }
}

fn switch(name: &str) -> Result<bool> {
    parse_switch(&variable(name).unwrap_or_default()).map_err(|error| error.context(name))
}

fn parse_switch(text: &str) -> Result<bool> {
    match &*text.trim().to_ascii_lowercase() {
        "true" | "yes" | "on" | "1" => Ok(true),
        "false" | "no" | "off" | "0" | "" => Ok(false),
        _ => {
            Err(Error::new(ErrorKind::Invalid, format!("cannot use {text:?}; give true or false")))
        }
    }
}

fn list<T>(name: &str, parse: impl FnMut(&str) -> Result<T, BadSetting>) -> Result<Vec<T>> {
    let text = variable(name).unwrap_or_default();
    let items = text.split(',').map(str::trim).filter(|item| !item.is_empty()).map(parse);
    items
        .map(|item| item.map_err(|cause| Error::of(ErrorKind::Invalid, cause).context(name)))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_switch_is_on_only_for_a_word_that_says_so() {
        for text in ["true", "TRUE", "yes", "on", "1", " true\r\n"] {
            assert!(parse_switch(text).unwrap(), "{text:?}");
        }
        for text in ["false", "False", "no", "off", "0", "", "false\r"] {
            assert!(!parse_switch(text).unwrap(), "{text:?}");
        }
        for text in ["never", "2", "ture"] {
            assert_eq!(parse_switch(text).unwrap_err().kind(), ErrorKind::Invalid, "{text:?}");
        }
    }
}
