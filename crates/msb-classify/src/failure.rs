//! Picks the message that matters out of msb's output, and names its cause.

use std::fmt;

use serde::ser::{Serialize, SerializeStruct, Serializer};

use crate::report::{Printed, Wrapped};
use crate::signature::identify;
use crate::{Cause, Report, advice, text};

/// A failed msb command: its cause, and what msb said.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    pub(crate) cause: Cause,
    pub(crate) text: String,
}

impl Failure {
    /// A failure with this cause and text, such as for a test's double of msb.
    ///
    /// For a cause that has fields, [`classify`] the message instead.
    pub fn new(cause: Cause, text: &str) -> Self {
        Self { cause, text: text::one_line(&text::clean(text)) }
    }

    /// The cause, with whatever the message tells about it.
    pub fn cause(&self) -> &Cause {
        &self.cause
    }

    /// A stable name for the cause, such as `missing-bindings`.
    pub fn kind(&self) -> &'static str {
        self.cause.kind()
    }

    /// Whether the same request may succeed later, with nothing corrected.
    pub fn is_transient(&self) -> bool {
        self.cause.is_transient()
    }

    /// What a person can do about it.
    pub fn advice(&self) -> String {
        advice::advice(&self.cause)
    }

    /// msb's own words on one line, free of control characters. For an unknown failure this is
    /// everything that was looked at.
    pub fn text(&self) -> &str {
        &self.text
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.text.is_empty() { "msb gave no reason" } else { &self.text })
    }
}

impl std::error::Error for Failure {}

/// As `{kind, transient, text, advice}`.
impl Serialize for Failure {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut fields = serializer.serialize_struct("Failure", 4)?;
        fields.serialize_field("kind", self.kind())?;
        fields.serialize_field("transient", &self.is_transient())?;
        fields.serialize_field("text", &self.text)?;
        fields.serialize_field("advice", &self.advice())?;
        fields.end()
    }
}

/// Classifies the stderr of a failed msb command, from its last [`INPUT_LIMIT`](crate::INPUT_LIMIT)
/// bytes.
///
/// Of several errors, the first known one counts, except that missing bindings outrank a transient
/// failure: no retry could get past them. A message pasted without its `error:` is understood too.
pub fn classify(stderr: &str) -> Failure {
    let cleaned = text::clean(text::last_lines(stderr));
    let Printed { errors, strays, decorated } = Printed::parse(&cleaned);
    let known = if errors.is_empty() {
        choose(strays.iter().filter_map(|line| from_line(line, line)))
    } else if errors.iter().any(is_batch_summary) {
        choose(strays.iter().filter_map(|line| from_line(line, line.split_once(": ")?.1)))
    } else {
        choose(errors.iter().filter_map(|error| from_error(error, decorated)))
    };
    known.unwrap_or_else(|| {
        let words = text::one_line(&text::clean(text::tail(stderr)));
        let text = words.strip_prefix("error: ").unwrap_or(&words).to_owned();
        Failure { cause: Cause::Unknown, text }
    })
}

fn choose(mut failures: impl Iterator<Item = Failure>) -> Option<Failure> {
    let first = failures.next()?;
    if !first.is_transient() {
        return Some(first);
    }
    failures.find(|later| matches!(later.cause, Cause::MissingBindings { .. })).or(Some(first))
}

fn from_line(line: &str, message: &str) -> Option<Failure> {
    identify(message).map(|(_, cause)| Failure { cause, text: line.to_owned() })
}

/// Takes the reading that gives the most specific cause, and of equals the likeliest.
fn from_error(error: &Wrapped<'_>, decorated: bool) -> Option<Failure> {
    let readings = error.readings();
    let unwrapped = Some(error.first_lines()).filter(|first| !decorated && *first != readings[0]);
    let (_, cause, words) = unwrapped
        .iter()
        .map(|reading| (reading, &readings[0]))
        .chain(readings.iter().map(|reading| (reading, reading)))
        .filter_map(|(reading, words)| {
            identify(&message(reading)).map(|(row, cause)| (row, cause, words))
        })
        .min_by_key(|(row, ..)| *row)?;
    Some(Failure { cause, text: words.to_string() })
}

/// A boot or exec failure has its reason in the first detail. All other details are hints.
fn message(report: &Report) -> String {
    let Report { headline, details } = report;
    match details.first() {
        Some(reason) if headline.starts_with("failed to ") && headline.ends_with('"') => {
            format!("{headline}: {reason}")
        }
        _ => headline.clone(),
    }
}

/// A fork of several children prints `NAME: MESSAGE` for each failure, then only counts them.
fn is_batch_summary(error: &Wrapped<'_>) -> bool {
    let headline = &error.readings()[0].headline;
    headline.trim_start_matches(|c: char| c.is_ascii_digit()).starts_with(" batch children failed")
}
