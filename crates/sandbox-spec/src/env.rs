//! Environment variables, env files and labels.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize, de};

use crate::error::{SpecError, invalid};

/// The largest env file that [`parse_env_file`] reads.
pub const ENV_FILE_LIMIT: usize = 4 << 20;

/// Declares a map of text whose entries have all passed `$check`.
macro_rules! checked_map {
    ($(#[$doc:meta])* $name:ident, $check:path) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
        pub struct $name(BTreeMap<String, String>);

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                let map = BTreeMap::<String, String>::deserialize(from)?;
                let checked = map.iter().try_for_each(|(key, value)| $check(key, value));
                checked.map(|()| Self(map)).map_err(de::Error::custom)
            }
        }

        impl $name {
            /// Adds an entry, or replaces its value.
            pub fn set(&mut self, key: &str, value: &str) -> Result<(), SpecError> {
                $check(key, value)?;
                self.0.insert(key.to_owned(), value.to_owned());
                Ok(())
            }

            /// The value of `key`.
            pub fn get(&self, key: &str) -> Option<&str> {
                self.0.get(key).map(String::as_str)
            }

            /// The entries, sorted by key.
            pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
                self.0.iter().map(|(key, value)| (key.as_str(), value.as_str()))
            }

            /// Adds the entries of `other`, which win.
            pub fn merge(&mut self, other: &Self) {
                self.0.extend(other.0.clone());
            }
        }
    };
}

checked_map!(
    /// Environment variables.
    Env, check_variable
);

checked_map!(
    /// Labels to find a sandbox by.
    Labels, check_label
);

fn is_key(key: &str) -> bool {
    !key.is_empty() && !key.contains(|c: char| c == '=' || c.is_whitespace() || c.is_control())
}

fn check_variable(key: &str, value: &str) -> Result<(), SpecError> {
    // Linux refuses to start a program with a longer string in its environment.
    const LIMIT: usize = (128 << 10) - 64;
    if !is_key(key) {
        Err(invalid("variable name", key, "use a name without `=` or white space"))
    } else if value.contains('\0') || key.len() + value.len() > LIMIT {
        Err(invalid("variable", key, "its value must be under 128 KiB, with no NUL byte"))
    } else {
        Ok(())
    }
}

fn check_label(key: &str, value: &str) -> Result<(), SpecError> {
    if !is_key(key) || value.contains('\0') {
        Err(invalid("label", key, "use a key without `=` or white space, and no NUL byte"))
    } else if key.starts_with("sandkeep.") {
        Err(invalid("label", key, "the prefix `sandkeep.` is reserved"))
    } else {
        Ok(())
    }
}

/// A variable's name and its value. Without a value it stands for the host's variable.
pub type EnvLine = (String, Option<String>);

/// Reads Docker's env file format: `KEY=VALUE` or `KEY` lines, blank lines and `#` comments.
///
/// Values are literal, quotes included. CRLF and a byte order mark change nothing.
pub fn parse_env_file(bytes: &[u8]) -> Result<Vec<EnvLine>, SpecError> {
    if bytes.len() > ENV_FILE_LIMIT {
        return Err(SpecError::TooLarge { what: "the env file", limit: ENV_FILE_LIMIT });
    }
    let text = str::from_utf8(bytes).map_err(|error| SpecError::EnvFile {
        line: bytes[..error.valid_up_to()].split(|b| *b == b'\n').count(),
        problem: "the text is not UTF-8; save the file as UTF-8".to_owned(),
    })?;
    let lines = text.trim_start_matches('\u{feff}').lines().flat_map(|line| line.split('\r'));
    (1..)
        .zip(lines.map(str::trim_start))
        .filter(|(_, text)| !text.is_empty() && !text.starts_with('#'))
        .map(|(line, text)| {
            if text.contains('\0') {
                let problem = "the text has a NUL byte, as UTF-16 does; save the file as UTF-8";
                return Err(SpecError::EnvFile { line, problem: problem.to_owned() });
            }
            let (key, value) =
                text.split_once('=').map_or((text.trim_end(), None), |(k, v)| (k, Some(v)));
            check_variable(key, value.unwrap_or_default())
                .map(|()| (key.to_owned(), value.map(str::to_owned)))
                .map_err(|error| SpecError::EnvFile { line, problem: error.to_string() })
        })
        .collect()
}

/// A warning for each value that keeps what a dotenv reader would strip.
pub fn env_file_warnings(lines: &[EnvLine]) -> Vec<String> {
    let warning = |(key, value): &EnvLine| {
        let value = value.as_deref()?;
        let is_quoted_by = |quote: char| value.starts_with(quote) && value.ends_with(quote);
        let kept = if is_quoted_by('"') || is_quoted_by('\'') {
            "its quotes"
        } else if value.contains(" #") {
            "what follows its `#`"
        } else {
            (value.trim() != value).then_some("the white space around it")?
        };
        Some(format!("values are literal, so {key} keeps {kept}"))
    };
    lines.iter().filter_map(warning).collect()
}
