//! Who owns a copy, by number.

use std::fmt;

use sandbox_spec::User;

use crate::error::unless;
use crate::guest::Guest;
use crate::{Error, ErrorKind, Result};

/// Root, by default.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Owner {
    pub(super) user: u32,
    pub(super) group: u32,
}

impl fmt::Display for Owner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.user, self.group)
    }
}

impl Guest {
    /// Looks names up in the guest's own files, which works before it has started too.
    pub(super) async fn owner(&self, owner: Option<&User>) -> Result<Option<Owner>> {
        let Some(owner) = owner.map(User::as_str) else { return Ok(None) };
        let Some((user, group)) = owner.split_once(':') else {
            return self.account(owner).await.map(Some);
        };
        let user = match user.parse() {
            Ok(number) => number,
            Err(_) => self.account(user).await?.user,
        };
        let group = match group.parse() {
            Ok(number) => number,
            Err(_) => self.group(group).await?,
        };
        Ok(Some(Owner { user, group }))
    }

    /// A user and its main group. A number with no account has the group of the same number.
    async fn account(&self, name: &str) -> Result<Owner> {
        let number = name.parse().ok();
        let found = self.table("/etc/passwd").await?.lines().find_map(|line| {
            let [listed, _, user, group, ..] = line.split(':').collect::<Vec<_>>()[..] else {
                return None;
            };
            let owner = Owner { user: user.parse().ok()?, group: group.parse().ok()? };
            number.map_or(listed == name, |number| number == owner.user).then_some(owner)
        });
        let unlisted = number.map(|number| Owner { user: number, group: number });
        found.or(unlisted).ok_or_else(|| unknown("/etc/passwd", "user", name))
    }

    async fn group(&self, name: &str) -> Result<u32> {
        let found = self.table("/etc/group").await?.lines().find_map(|line| {
            line.strip_prefix(name)?.strip_prefix(':')?.split(':').nth(1)?.parse().ok()
        });
        found.ok_or_else(|| unknown("/etc/group", "group", name))
    }

    async fn table(&self, path: &str) -> Result<String> {
        let bytes = unless(ErrorKind::NotFound, self.read_file(&path.parse()?).await)?;
        Ok(String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned())
    }
}

fn unknown(table: &str, what: &str, name: &str) -> Error {
    let message = format!("the sandbox's {table} has no {what} {name}; name another, or a number");
    Error::new(ErrorKind::Invalid, message)
}
