//! Files that are copied in before the workload starts.

use std::ffi::OsStr;
use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize};

use crate::error::{SpecError, invalid};
use crate::serde_forms::is_default;
use crate::{GuestPath, PathStyle, User};

/// A host file or folder that is copied in before the workload starts: `HOST:GUEST`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "CopyKeys", try_from = "CopyKeys")]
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
        let copy = Self { host: host.into(), guest: guest.parse()?, is_exact: false, owner: None };
        match copy.own_name() {
            Some(name) if guest.ends_with('/') => {
                let guest = copy.guest.join(&name.to_string_lossy())?;
                Ok(Self { guest, is_exact: true, ..copy })
            }
            _ => Ok(copy),
        }
    }

    /// The source's name. As with `cp`, `.` and `dir/.` stand for contents, and have none.
    pub fn own_name(&self) -> Option<&OsStr> {
        let host = self.host.as_os_str().as_encoded_bytes();
        let mut parts = host.rsplit(|byte| PathStyle::NATIVE.is_separator(*byte));
        let is_contents = parts.find(|part| !part.is_empty()) == Some(b".");
        self.host.file_name().filter(|_| !is_contents)
    }

    /// Gives the copy to `owner`.
    #[must_use]
    pub fn owned_by(self, owner: User) -> Self {
        Self { owner: Some(owner), ..self }
    }

    /// Reads `HOST:GUEST`, with a host path in that style.
    pub fn parse_in(style: PathStyle, text: &str) -> Result<Self, SpecError> {
        let malformed = || invalid("copy", text, "use HOST:GUEST with an absolute guest path");
        let (host, guest) = style.split_host("copy", text, ":/")?.ok_or_else(malformed)?;
        Self::new(host, guest)
    }
}

/// A file to write before the workload starts. It belongs to root.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct NewFile {
    /// Its path.
    pub guest: GuestPath,
    /// Its content.
    #[serde(serialize_with = "<[u8]>::serialize", deserialize_with = "shared_bytes")]
    pub bytes: Arc<[u8]>,
    /// Its permission bits.
    pub mode: u32,
}

fn shared_bytes<'de, D: Deserializer<'de>>(from: D) -> Result<Arc<[u8]>, D::Error> {
    Vec::deserialize(from).map(Into::into)
}

/// Without its content, which may be large or secret.
impl fmt::Debug for NewFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("NewFile").field("guest", &self.guest).finish_non_exhaustive()
    }
}

impl FromStr for CopyIn {
    type Err = SpecError;

    fn from_str(text: &str) -> Result<Self, SpecError> {
        Self::parse_in(PathStyle::NATIVE, text)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct CopyKeys {
    host: PathBuf,
    /// With `/.` at its end if it is the copy's own path.
    guest: String,
    #[serde(skip_serializing_if = "is_default")]
    owner: Option<User>,
}

impl From<CopyIn> for CopyKeys {
    fn from(CopyIn { host, guest, is_exact, owner }: CopyIn) -> Self {
        Self { host, guest: format!("{guest}{}", if is_exact { "/." } else { "" }), owner }
    }
}

impl TryFrom<CopyKeys> for CopyIn {
    type Error = SpecError;

    fn try_from(CopyKeys { host, guest, owner }: CopyKeys) -> Result<Self, SpecError> {
        Ok(Self { host, guest: guest.parse()?, is_exact: guest.ends_with("/."), owner })
    }
}
