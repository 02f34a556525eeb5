//! The requests that `session.sh` reads.

use crate::job::quote;

pub(super) const KILL: &[u8] = b"kill\n";

pub(super) fn script(mark: &str) -> String {
    format!("set -- {mark}\n{}", include_str!("session.sh"))
}

pub(super) fn run(command: &str) -> String {
    format!("run {}\n", quote(command).replace('\n', r#"'"$__sk_newline"'"#))
}
