//! Flags that several verbs take.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use clap::Args;
use sandbox_core::archive::{Grant, Grants};
use sandbox_core::spec::{
    AllowRule, ENV_FILE_LIMIT, Env, EnvLine, NetworkName, NetworkPolicy, Port, SpecError,
    parse_duration, parse_env_file,
};
use sandbox_core::{Error, ErrorKind, Result};

use crate::Ui;

#[derive(Debug, Args)]
pub(super) struct EnvFlags {
    /// Set a variable; a bare KEY takes its value from this shell, if it has one
    #[arg(short, long, value_name = "KEY=VALUE", allow_hyphen_values = true)]
    env: Vec<String>,
    /// Read variables from a file of KEY=VALUE lines; -e wins over it
    #[arg(long, value_name = "FILE")]
    env_file: Vec<PathBuf>,
}

impl EnvFlags {
    pub(super) fn resolve(&self, ui: &Ui) -> Result<Env> {
        let mut lines = Vec::new();
        for file in &self.env_file {
            let place = format!("--env-file {}", file.display());
            let read = read_env_file(file)
                .map_err(|error| Error::new(error.kind(), format!("{place}: {error}")))?;
            let surprises =
                read.iter().filter_map(|(key, value)| Some((key, surprise(value.as_ref()?)?)));
            for (key, kept) in surprises {
                ui.note(format_args!(
                    "warning: {place}: values are literal, so {key} keeps {kept}"
                ));
            }
            lines.extend(read);
        }
        lines.extend(
            self.env
                .iter()
                .map(|text| split_pair(text))
                .map(|(key, value)| (key.to_owned(), value.map(str::to_owned))),
        );

        let mut env = Env::default();
        for (key, value) in lines {
            let not_text = |_| {
                Error::new(
                    ErrorKind::Invalid,
                    format!("the value of {key} is not UTF-8; give another"),
                )
            };
            let inherited = || {
                std::env::var_os(&key)
                    .map(|value| value.into_string().map_err(not_text))
                    .transpose()
            };
            if let Some(value) = value.map_or_else(inherited, |value| Ok(Some(value)))? {
                env.set(&key, &value)?;
            }
        }
        Ok(env)
    }
}

fn read_env_file(path: &Path) -> Result<Vec<EnvLine>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(ENV_FILE_LIMIT as u64 + 1).read_to_end(&mut bytes)?;
    Ok(parse_env_file(&bytes)?)
}

/// What a dotenv reader would strip from a value, and Docker's format keeps.
fn surprise(value: &str) -> Option<&'static str> {
    if ['"', '\''].into_iter().any(|quote| value.starts_with(quote) && value.ends_with(quote)) {
        Some("its quotes")
    } else if value.contains(" #") {
        Some("what follows its `#`")
    } else {
        (value.trim() != value).then_some("the white space around it")
    }
}

pub(super) fn parse_time_or_zero(text: &str) -> Result<Duration, SpecError> {
    if matches!(text, "0" | "0s") { Ok(Duration::ZERO) } else { parse_duration(text) }
}

/// Splits `KEY=VALUE`, or a bare `KEY`.
pub(super) fn split_pair(text: &str) -> (&str, Option<&str>) {
    text.split_once('=').map_or((text, None), |(key, value)| (key, Some(value)))
}

#[derive(Debug, Args)]
pub(super) struct PolicyFlags {
    /// What it may reach: none, public (the internet, but not the host or private addresses) or default; for a new sandbox also host, or a network's name (docker)
    #[arg(long, help_heading = "Network")]
    net: Option<NetworkName>,
    /// Allow one address, CIDR, domain or `host`, with a port, and deny all else
    #[arg(long, value_name = "TARGET:PORT", help_heading = "Network")]
    allow: Vec<AllowRule>,
}

impl PolicyFlags {
    pub(super) fn is_given(&self) -> bool {
        self.net.is_some() || !self.allow.is_empty()
    }

    /// `None` if no flag was given.
    pub(super) fn resolve(&self) -> Result<Option<NetworkPolicy>> {
        let invalid = |message: &str| Err(Error::new(ErrorKind::Invalid, message));
        match (self.net.as_ref().map(NetworkName::as_str), self.allow.is_empty()) {
            (None, true) => Ok(None),
            (Some("none"), true) => Ok(Some(NetworkPolicy::None)),
            (Some("default"), true) => Ok(Some(NetworkPolicy::Default)),
            (Some("public"), true) => Ok(Some(NetworkPolicy::Public)),
            (None | Some("none"), false) => Ok(Some(NetworkPolicy::Allow(self.allow.clone()))),
            (Some(wide @ ("default" | "public")), false) => {
                invalid(&format!("--allow denies all else, so it conflicts with --net {wide}"))
            }
            (Some(_), _) => invalid("--net takes only none, public or default here"),
        }
    }

    /// The policy and the network of a new sandbox, for which `--net NAME` means `--network NAME`.
    pub(super) fn resolve_with(
        mut self,
        network: Option<NetworkName>,
    ) -> Result<(Option<NetworkPolicy>, Option<NetworkName>)> {
        let named =
            self.net.take_if(|name| !matches!(name.as_str(), "none" | "public" | "default"));
        if named.is_some() && network.is_some() {
            let message = "--net and --network each name a network; keep one";
            return Err(Error::new(ErrorKind::Invalid, message));
        }
        Ok((self.resolve()?, named.or(network)))
    }
}

/// The mappings of one `-p`.
#[derive(Debug, Clone)]
pub(super) struct Ports(pub(super) Vec<Port>);

impl FromStr for Ports {
    type Err = SpecError;

    fn from_str(text: &str) -> Result<Self, SpecError> {
        Port::parse_range(text).map(Self)
    }
}

#[derive(Debug, Args)]
pub(super) struct GrantFlags {
    /// Let a checkpoint from elsewhere have one thing of the host's; its refusal lists them
    #[arg(long, value_name = "KIND=VALUE", help_heading = "Trust")]
    grant: Vec<Grant>,
    /// Let it have all that it asks for
    #[arg(long, help_heading = "Trust")]
    grant_all: bool,
}

impl GrantFlags {
    pub(super) fn resolve(self) -> Grants {
        if self.grant_all { Grants::all() } else { self.grant.into_iter().collect() }
    }
}
