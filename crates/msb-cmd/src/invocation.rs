//! One call of msb, as a value.

use std::fmt::{self, Display};
use std::path::Path;

use crate::Refusal;

/// Variables to set for every call. A saved profile could otherwise send it to msb's cloud.
pub const ENV_SET: &[(&str, &str)] = &[("MSB_BACKEND", "local"), ("NO_COLOR", "1")];

/// Variables to remove for every call. This one beats `NO_COLOR`.
pub const ENV_REMOVED: &[&str] = &["CLICOLOR_FORCE"];

/// The arguments of one msb call. It is shown with the values of variables hidden.
#[derive(Clone, PartialEq, Eq)]
#[must_use]
pub struct Invocation(Vec<String>);

impl Invocation {
    /// The arguments, without the program's name.
    pub fn args(&self) -> &[String] {
        &self.0
    }

    /// A call that this crate has no function for, from its verb's words.
    pub fn new(words: &[&str]) -> Self {
        Self(words.iter().map(|word| (*word).to_owned()).collect())
    }

    /// Adds a word as it is: a switch, or a value that cannot start with a dash.
    pub fn word(mut self, word: impl Display) -> Self {
        self.0.push(word.to_string());
        self
    }

    /// Adds `--name=value`, the one form in which a value cannot be read as a flag.
    pub fn flag(self, name: &str, value: impl Display) -> Self {
        self.word(format_args!("--{name}={value}"))
    }

    /// Adds the flag once for each value, so not at all for `None`.
    pub fn flags(self, name: &str, values: impl IntoIterator<Item = impl Display>) -> Self {
        values.into_iter().fold(self, |call, value| call.flag(name, value))
    }
}

impl Display for Invocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("msb")?;
        self.0.iter().try_for_each(|word| {
            match word.strip_prefix("--env=").and_then(|pair| pair.split_once('=')) {
                Some((key, _)) => write!(f, " --env={key}=..."),
                None if word
                    .bytes()
                    .all(|b| b.is_ascii_alphanumeric() || b"-=:@/._,".contains(&b))
                    && !word.is_empty() =>
                {
                    write!(f, " {word}")
                }
                None => write!(f, " {}", shlex::try_quote(word).unwrap_or_default()),
            }
        })
    }
}

impl fmt::Debug for Invocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(self, f)
    }
}

/// msb reads any other text as the name of a volume, an image or a snapshot.
pub(crate) fn absolute(path: &Path) -> Result<&str, Refusal> {
    let text = path.to_str().filter(|text| text.starts_with('/') && !text.contains('\0'));
    text.ok_or_else(|| {
        Refusal::new(format!("the host path {path:?}"), "give an absolute path in UTF-8")
    })
}
