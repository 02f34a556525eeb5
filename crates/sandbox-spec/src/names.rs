//! Names that are safe as a file name and as an argument: none can start with a dash.

/// Declares a string type whose only constructor runs `$accepts`.
macro_rules! checked_text {
    ($(#[$doc:meta])* $name:ident, $what:literal, $expected:expr, $accepts:expr) => {
        $(#[$doc])*
        #[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(String);

        $crate::serde_forms::as_text!($name);

        impl $name {
            /// The text, as it was given.
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl std::str::FromStr for $name {
            type Err = $crate::SpecError;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                let accepts: fn(&str) -> bool = $accepts;
                if accepts(text) {
                    Ok(Self(text.to_owned()))
                } else {
                    Err($crate::error::invalid($what, text, $expected))
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(&self.0)
            }
        }

        impl AsRef<str> for $name {
            fn as_ref(&self) -> &str {
                &self.0
            }
        }
    };
}
pub(crate) use checked_text;

const NAME_RULE: &str =
    "use up to 96 letters, digits, `.`, `_` or `-`, starting with a letter or digit";

fn is_name(text: &str) -> bool {
    text.len() <= 96
        && text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.bytes().all(|b| b.is_ascii_alphanumeric() || b"._-".contains(&b))
}

checked_text!(
    /// A sandbox's name. Docker needs two characters, so every backend does.
    SandboxName,
    "sandbox name",
    "use 2 to 96 letters, digits, `.`, `_` or `-`, starting with a letter or digit",
    |text| text.len() >= 2 && is_name(text)
);

checked_text!(
    /// A checkpoint's name within its [`Namespace`].
    CheckpointName, "checkpoint name", NAME_RULE, is_name
);

checked_text!(
    /// Keeps one project's checkpoint names apart from another's.
    Namespace, "namespace", NAME_RULE, is_name
);

impl Default for Namespace {
    fn default() -> Self {
        Self("default".to_owned())
    }
}

checked_text!(
    /// The name of a network that the backend already has.
    NetworkName, "network name", NAME_RULE, is_name
);

checked_text!(
    /// The name of a volume that the backend keeps.
    VolumeName,
    "volume name",
    "use 2 to 96 letters, digits, `.`, `_` or `-`, starting with a letter or digit",
    |text| text.len() >= 2 && is_name(text)
);

checked_text!(
    /// A host name by which others on its network reach a sandbox.
    Alias,
    "alias",
    "use a host name of up to 96 letters, digits, `_` or `-`, with dots between parts of up to 63",
    |text| is_name(text) && text.split('.').all(|part| (1..=63).contains(&part.len()))
);

checked_text!(
    /// A guest user: `NAME`, `UID`, `NAME:GROUP` or `UID:GID`.
    User,
    "user",
    "use NAME, UID, NAME:GROUP or UID:GID, with up to 96 characters in each",
    |text| text.len() <= 256 && text.splitn(2, ':').all(is_account)
);

/// Machine accounts end in `$`, and those of a directory service hold `@` or `+`.
fn is_account(text: &str) -> bool {
    is_name(&text.trim_start_matches('_').replace(['$', '@', '+'], "_"))
}

impl User {
    /// The superuser, by number, so that the guest needs no `/etc/passwd`.
    pub fn root() -> Self {
        Self("0".to_owned())
    }
}

checked_text!(
    /// A Linux capability, such as `NET_RAW`, or `ALL`.
    Capability,
    "capability",
    "use a name such as NET_RAW, or ALL",
    |text| is_name(text) && text.bytes().all(|b| b.is_ascii_alphabetic() || b == b'_')
);

checked_text!(
    /// A signal as `kill -s` takes it: `TERM`, `SIGTERM` or `15`.
    Signal,
    "signal",
    "use a name such as TERM, or a number",
    |text| (1..=16).contains(&text.len())
        && !text.starts_with('-')
        && text.bytes().all(|b| b.is_ascii_uppercase() || b.is_ascii_digit() || b"+-".contains(&b))
);

impl Signal {
    /// Asks a process to end.
    pub fn terminate() -> Self {
        Self("TERM".to_owned())
    }

    /// Ends a process at once.
    pub fn kill() -> Self {
        Self("KILL".to_owned())
    }

    /// The name without `SIG`, which is the form that every shell knows.
    pub fn short_name(&self) -> &str {
        self.0.strip_prefix("SIG").unwrap_or(&self.0)
    }
}
