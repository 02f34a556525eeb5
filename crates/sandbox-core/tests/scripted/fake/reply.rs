//! What a call of msb answers.

use serde_json::Value;

const CAPTURES: [&str; 2] = [
    include_str!("../../../../msb-classify/captures/msb-without-kvm.jsonl"),
    include_str!("../../../../msb-classify/captures/msb-live.jsonl"),
];

#[derive(Debug, Clone, Default)]
pub(crate) struct Reply {
    pub(super) stdout: String,
    pub(super) stderr: String,
    pub(super) exit: i32,
    /// Whether the call stays open after it has printed this.
    pub(super) blocks: bool,
}

/// What a real msb printed in that case.
pub(crate) fn recorded(case: &str) -> Reply {
    let key = format!("{{\"case\": \"{case}\"");
    let line = CAPTURES.iter().flat_map(|file| file.lines()).find(|line| line.starts_with(&key));
    let capture: Value =
        serde_json::from_str(line.unwrap_or_else(|| panic!("no capture {case}"))).unwrap();
    let text = |key: &str| capture[key].as_str().unwrap().to_owned();
    Reply {
        stdout: text("stdout"),
        stderr: text("stderr"),
        exit: capture["exit"].as_i64().unwrap() as i32,
        blocks: false,
    }
}

pub(crate) fn printing(stdout: impl Into<String>) -> Reply {
    Reply { stdout: stdout.into(), ..Reply::default() }
}

/// For failures that others have reported, and that have no recording.
pub(crate) fn failing(message: &str) -> Reply {
    Reply { stderr: format!("error: {message}\n"), exit: 1, ..Reply::default() }
}
