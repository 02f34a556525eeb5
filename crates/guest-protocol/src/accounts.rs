//! Looking names up in a guest's `/etc/passwd` and `/etc/group`.

use std::fmt;

/// A user and a group, by number. The default is root.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Owner {
    /// The user's id.
    pub user: u32,
    /// The group's id.
    pub group: u32,
}

impl fmt::Display for Owner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.user, self.group)
    }
}

/// A user, by name or number, and its main group. A number with no account has the group of the same number.
pub fn user(passwd: &str, name: &str) -> Option<Owner> {
    let number = name.parse().ok();
    let found = passwd.lines().find_map(|line| {
        let [listed, _, user, group, ..] = line.split(':').collect::<Vec<_>>()[..] else {
            return None;
        };
        let owner = Owner { user: user.parse().ok()?, group: group.parse().ok()? };
        number.map_or(listed == name, |number| number == owner.user).then_some(owner)
    });
    found.or(number.map(|number| Owner { user: number, group: number }))
}

/// The number of the group `name`.
pub fn group(groups: &str, name: &str) -> Option<u32> {
    groups.lines().find_map(|line| {
        line.strip_prefix(name)?.strip_prefix(':')?.split(':').nth(1)?.parse().ok()
    })
}
