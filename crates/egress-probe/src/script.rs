//! Calls `probe.sh`, and splits its output into records.

use std::fmt;

use crate::report::{Leg, LegKind, Reason, Report};

const SCRIPT: &str = include_str!("probe.sh");

/// The most output that is read.
const OUTPUT_LIMIT: usize = 1 << 20;

/// Why a step gave no full account of what happened.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Gap {
    pub(crate) reason: Reason,
    pub(crate) detail: String,
}

impl Gap {
    /// A step that could not be run, such as for a missing image, or that ran out of time.
    pub fn failed(detail: impl fmt::Display) -> Self {
        Self { reason: Reason::ProbeFailed, detail: detail.to_string() }
    }

    pub(crate) fn over_limit(limit: impl fmt::Display) -> Self {
        Self::failed(format_args!("the probe's output is over the limit of {limit}"))
    }

    pub(crate) fn garbled(text: &str) -> Self {
        Self { reason: Reason::Garbled, detail: format!("cannot read {}", excerpt(text)) }
    }
}

impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.detail)
    }
}

impl std::error::Error for Gap {}

/// The start of a text from outside, quoted so that it cannot drive a terminal.
pub(crate) fn excerpt(text: &str) -> String {
    format!("{:?}", text.chars().take(120).collect::<String>())
}

/// The script, as one check calls it.
#[derive(Debug, Clone)]
pub(crate) struct Script {
    pub(crate) nonce: String,
}

impl Script {
    pub(crate) fn command(&self, mode: &str, args: impl Iterator<Item = String>) -> Vec<String> {
        let start = ["sh", "-c", SCRIPT, "probe", &self.nonce, mode];
        start.into_iter().map(str::to_owned).chain(args).collect()
    }

    /// Hands each record's first word and the rest to `take`, which says whether it made sense.
    ///
    /// Reading goes on past a fault, since a leak that was seen counts whatever else went wrong.
    pub(crate) fn read(
        &self,
        stdout: &[u8],
        mut take: impl FnMut(&str, &str) -> Option<()>,
    ) -> Result<(), Gap> {
        let (mut gap, mut ended, mut stdout) = (None, false, stdout);
        if stdout.len() > OUTPUT_LIMIT {
            // Half a line could read as another sighting.
            let last_break = stdout[..OUTPUT_LIMIT].iter().rposition(|byte| *byte == b'\n');
            stdout = &stdout[..last_break.unwrap_or(0)];
            gap = Some(Gap::over_limit("1 MiB"));
        }
        for line in String::from_utf8_lossy(stdout).lines() {
            let record = line.strip_prefix(&self.nonce).and_then(|rest| rest.strip_prefix(' '));
            match record.map(|record| record.split_once(' ').unwrap_or((record, ""))) {
                Some(("end", "")) if !ended => ended = true,
                Some(("missing", tool)) => {
                    let detail = format!("the probe's image has no {}", excerpt(tool));
                    gap.get_or_insert(Gap { reason: Reason::ToolMissing, detail });
                }
                Some((word, rest)) if take(word, rest).is_some() && !ended => {}
                _ => drop(gap.get_or_insert_with(|| Gap::garbled(line))),
            }
        }
        match gap {
            Some(gap) => Err(gap),
            None if ended => Ok(()),
            None => Err(Gap::failed("the probe stopped before it had finished")),
        }
    }
}

/// The report of a check that got no plan, because the guest's routes were never seen.
impl From<Gap> for Report {
    fn from(Gap { reason, detail }: Gap) -> Self {
        let leg =
            Leg { kind: LegKind::Probe, target: "guest".to_owned(), reason, evidence: detail };
        Self::new(vec![leg], Vec::new(), false)
    }
}
