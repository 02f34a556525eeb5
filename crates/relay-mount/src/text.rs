//! Values as the text that scripts and saved mounts hold.

use std::time::Duration;

/// Makes `text` one shell word. It must hold no NUL.
pub(crate) fn quote(text: &str) -> String {
    shell_escape::unix::escape(text.into()).into_owned()
}

pub(crate) fn seconds(duration: Duration) -> u64 {
    duration.as_secs() + u64::from(duration.subsec_nanos() > 0)
}
