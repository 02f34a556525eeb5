//! Folders in the guest's memory.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::names::checked_text;
use crate::{GuestPath, Size, SpecError};

const FLAGS: [&str; 14] = [
    "ro",
    "rw",
    "exec",
    "noexec",
    "suid",
    "nosuid",
    "dev",
    "nodev",
    "atime",
    "noatime",
    "diratime",
    "nodiratime",
    "relatime",
    "strictatime",
];

checked_text!(
    /// A mount option of a tmpfs other than its size, such as `noexec` or `mode=700`.
    TmpfsOption,
    "tmpfs option",
    "use size=64M, mode=OCTAL, uid=N, gid=N, nr_inodes=N, or a flag such as ro or noexec",
    |text| match text.split_once('=') {
        Some((_, value)) if value.len() > 10 || value.starts_with('+') => false,
        Some(("mode", mode)) => u32::from_str_radix(mode, 8).is_ok_and(|mode| mode <= 0o7777),
        Some(("uid" | "gid" | "nr_inodes", number)) => number.parse::<u32>().is_ok(),
        Some(_) => false,
        None => FLAGS.contains(&text),
    }
);

/// A folder in the guest's memory: `GUEST[:SIZE][,OPTION]...`. No disk checkpoint holds its files.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Tmpfs {
    /// Where it appears.
    pub guest: GuestPath,
    /// The most that it may hold.
    pub size: Option<Size>,
    /// What differs from `rw,exec,nosuid,nodev,mode=1777`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub options: Vec<TmpfsOption>,
}

impl Tmpfs {
    /// A tmpfs mount from its parts.
    pub fn new(guest: GuestPath, size: Option<Size>) -> Self {
        Self { guest, size, options: Vec::new() }
    }

    /// All of its options, as `mount -o` takes them. Of two that conflict, the later counts.
    pub fn mount_options(&self) -> String {
        let mut options = vec!["exec,nosuid,nodev,mode=1777".to_owned()];
        options.extend(self.size.map(|size| format!("size={}", size.bytes())));
        options.extend(self.options.iter().map(ToString::to_string));
        options.join(",")
    }
}

impl FromStr for Tmpfs {
    type Err = SpecError;

    fn from_str(text: &str) -> Result<Self, SpecError> {
        let Some((guest, options)) = text.split_once(':') else {
            return Ok(Self::new(text.parse()?, None));
        };
        let mut tmpfs = Self::new(guest.parse()?, None);
        for option in options.split(',') {
            if let Some(size) = option.strip_prefix("size=") {
                tmpfs.size = Some(parse_size(size)?);
            } else if option.starts_with(|c: char| !c.is_ascii_alphabetic()) {
                tmpfs.size = Some(option.parse()?);
            } else {
                tmpfs.options.push(option.parse()?);
            }
        }
        Ok(tmpfs)
    }
}

/// After `size=` a bare number is in bytes, on every backend.
pub(crate) fn parse_size(text: &str) -> Result<Size, SpecError> {
    if text.parse::<u64>().is_ok() { format!("{text}B").parse() } else { text.parse() }
}
