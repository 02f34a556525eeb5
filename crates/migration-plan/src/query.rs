//! A migration's SQL, with the line of its file that each part came from.

use crate::file::{count_line_feeds, lines};
use crate::lexer::{Parsed, parse};
use crate::{Cause, Error};

pub(crate) struct Migration {
    /// Whether the tool puts `BEGIN` before it and `COMMIT` after it.
    pub(crate) is_wrapped: bool,
    pub(crate) queries: Vec<Query>,
}

/// Some lines of a file.
#[derive(Default)]
pub(crate) struct Query {
    pub(crate) text: Vec<u8>,
    /// Whether its statements go one by one. Postgres puts those of one message in one transaction.
    pub(crate) is_split: bool,
    /// For each run of lines: the index of its first line here, and that line's number in the file.
    pub(crate) runs: Vec<(usize, usize)>,
    pub(crate) line_feeds: usize,
}

impl Query {
    pub(crate) fn whole(text: &[u8]) -> Self {
        Self { text: text.into(), runs: vec![(0, 1)], ..Self::default() }
    }

    /// `line` may have grown into several, where a variable was put in.
    pub(crate) fn push(&mut self, number: usize, line: &[u8]) {
        self.runs.push((self.line_feeds, number));
        self.line_feeds += count_line_feeds(line);
        self.text.extend_from_slice(line);
    }

    pub(crate) fn is_blank(&self) -> bool {
        self.text.trim_ascii().is_empty()
    }

    /// The line of the file that holds the byte at `offset`.
    pub(crate) fn line_at(&self, offset: usize) -> usize {
        let index = count_line_feeds(&self.text[..offset]);
        let run = self.runs.iter().rfind(|(first, _)| *first <= index);
        run.map_or(1, |(first, number)| number + index - first)
    }

    pub(crate) fn parse(&self, name: &str) -> Result<Parsed<'_>, Error> {
        let parsed = parse(&self.text);
        match parsed.unclosed {
            Some((what, at)) => Err(Cause::Unclosed(what).at(name, self.line_at(at))),
            None => Ok(parsed),
        }
    }
}

pub(crate) fn numbered_lines(text: &[u8]) -> impl Iterator<Item = (usize, &[u8])> {
    (1..).zip(lines(text))
}
