//! Who owns a copy, by number.

use guest_protocol::accounts::{self, Owner};
use sandbox_spec::User;

use crate::guest::Guest;
use crate::{Error, ErrorKind, Result, unless};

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

    async fn account(&self, name: &str) -> Result<Owner> {
        let found = accounts::user(&self.table("/etc/passwd").await?, name);
        found.ok_or_else(|| unknown("/etc/passwd", "user", name))
    }

    async fn group(&self, name: &str) -> Result<u32> {
        let found = accounts::group(&self.table("/etc/group").await?, name);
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
