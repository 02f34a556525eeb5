//! Files that are copied in before the workload starts.

use std::path::PathBuf;
use std::str::FromStr;

use crate::error::{SpecError, invalid};
use crate::{GuestPath, User};

/// A host file or folder that is copied in before the workload starts: `HOST:GUEST`.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct CopyIn {
    /// The source.
    pub host: PathBuf,
    /// The copy's path, or an existing folder to put it in.
    pub guest: GuestPath,
    /// `guest` is the copy's own path, even if a folder is already there.
    pub is_exact: bool,
    /// Who owns the copy, if not root.
    pub owner: Option<User>,
}

impl CopyIn {
    /// As with `cp`, a `guest` that ends in `/` is a folder to put the copy in, and a `host` that
    /// ends in `/.` stands for a folder's contents.
    pub fn new(host: impl Into<PathBuf>, guest: &str) -> Result<Self, SpecError> {
        let (host, path): (PathBuf, GuestPath) = (host.into(), guest.parse()?);
        let is_contents = host.as_os_str().as_encoded_bytes().ends_with(b"/.");
        let (guest, is_exact) = match host.file_name() {
            Some(name) if guest.ends_with('/') && !is_contents => {
                (path.join(&name.to_string_lossy())?, true)
            }
            _ => (path, false),
        };
        Ok(Self { host, guest, is_exact, owner: None })
    }

    /// Gives the copy to `owner`.
    #[must_use]
    pub fn owned_by(self, owner: User) -> Self {
        Self { owner: Some(owner), ..self }
    }
}

impl FromStr for CopyIn {
    type Err = SpecError;

    fn from_str(text: &str) -> Result<Self, SpecError> {
        match text.find(":/") {
            Some(colon) if colon > 0 => Self::new(&text[..colon], &text[colon + 1..]),
            _ => Err(invalid("copy", text, "use HOST:GUEST with an absolute guest path")),
        }
    }
}
