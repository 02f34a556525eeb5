//! A shell that stays open: the requests that it reads, and the answers that it prints.

mod answer;

pub use answer::Answer;

use crate::quote;

/// The request that kills the command that is running. That command is then answered as usual.
pub const KILL: &[u8] = b"kill\n";

/// The text for `sh -c` that serves a session. `mark` frames each answer, so choose one at random.
pub fn script(mark: &str) -> String {
    format!("set -- {}\n{}", quote(mark), include_str!("../scripts/session.sh"))
}

/// The request that runs `command`. A request is one line.
pub fn run(command: &str) -> String {
    let lines: Vec<_> = command.split('\n').map(quote).collect();
    format!("run {}\n", lines.join(r#""$__sk_newline""#))
}
