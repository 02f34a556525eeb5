//! What a guest shows of its memory and processes, to tell a resume from a cold boot.

use crate::script;

/// The argv that puts `marker` in the guest's memory, if one is given, and prints what is there.
///
/// It lists each supervised process, and with `process_1` that one too.
pub fn command(marker: Option<&str>, process_1: bool) -> Vec<String> {
    let args: Vec<_> =
        [marker.unwrap_or_default()].into_iter().chain(process_1.then_some("1")).collect();
    script(include_str!("scripts/evidence.sh"), &args)
}

/// What [`command`] printed.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Seen {
    /// The marker in memory. It is empty if there is none.
    pub marker: String,
    /// Each process's pid, and its start time in clock ticks since the boot.
    pub processes: Vec<(u32, u64)>,
}

impl Seen {
    /// Reads the output. A line that names no process is left out.
    pub fn parse(output: &str) -> Self {
        let mut lines = output.lines();
        let marker = lines.next().unwrap_or_default().to_owned();
        let process = |line: &str| {
            let (pid, started) = line.split_once(' ')?;
            Some((pid.parse().ok()?, started.parse().ok()?))
        };
        Self { marker, processes: lines.filter_map(process).collect() }
    }
}
