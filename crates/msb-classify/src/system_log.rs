//! Failures that only msb's own log tells of.

use std::sync::LazyLock;

use regex::Regex;

use crate::{Cause, Failure, text};

static LISTENER_FAILED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(concat!(
        r"(?m)^(?:[^ \n]+ +)?ERROR [a-z_:]+ (published (?:TCP|UDP) port listener failed ",
        r"bind=([^ \n]+) error=(?:.*\(os error ([0-9]+)\))?.*)",
    ))
    .expect("the pattern is valid")
});

/// Finds a published port that could not be opened, in the output of `msb logs --source system`.
///
/// msb boots all the same and exits 0, so its log is the only evidence. The cause is
/// [`Cause::PortInUse`], or [`Cause::BootFailed`] when the port failed for another reason, such as
/// a lack of privilege.
pub fn port_conflict(system_log: &str) -> Option<Failure> {
    let cleaned = text::clean(system_log);
    let line = LISTENER_FAILED.captures(&cleaned)?;
    let cause = match line.get(3).map(|code| code.as_str()) {
        // EADDRINUSE on Linux, macOS and Windows.
        Some("98" | "48" | "10048") => Cause::PortInUse { address: line[2].parse().ok() },
        _ => Cause::BootFailed,
    };
    Some(Failure { cause, text: line[1].trim().to_owned() })
}
