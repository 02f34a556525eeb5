//! An error's text, with its advice kept as values.

use std::fmt::{self, Display};

use checkpoint_registry::archive::MissingGrants;
use egress_probe::Report;

use super::Remedy;

/// A part of a message that names calls of the library, which a program may word its own way.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Advice {
    /// A call that fixes the error.
    Remedy(Remedy),
    /// The grants that an archive needs and lacks.
    Grants(MissingGrants),
    /// A failed egress check, with its fixes.
    Egress(Report),
}

impl Display for Advice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Remedy(remedy) => remedy.fmt(f),
            Self::Grants(missing) => missing.fmt(f),
            Self::Egress(report) => report.fmt(f),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
enum Part {
    Text(String),
    Advice(Advice),
}

/// An error's text. It displays with the library's own advice.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Message(Vec<Part>);

impl Message {
    /// Adds text at the start.
    #[must_use]
    pub fn prepend(mut self, text: impl Into<String>) -> Self {
        self.0.insert(0, Part::Text(text.into()));
        self
    }

    /// Adds text at the end.
    #[must_use]
    pub fn append(mut self, text: impl Into<String>) -> Self {
        self.0.push(Part::Text(text.into()));
        self
    }

    /// Adds advice at the end.
    #[must_use]
    pub fn advise(mut self, advice: Advice) -> Self {
        self.0.push(Part::Advice(advice));
        self
    }

    /// Its advice, in order.
    pub fn advice(&self) -> impl DoubleEndedIterator<Item = &Advice> {
        self.0.iter().filter_map(|part| match part {
            Part::Advice(advice) => Some(advice),
            Part::Text(_) => None,
        })
    }

    /// The last remedy that it recommends.
    pub fn remedy(&self) -> Option<&Remedy> {
        self.advice().rev().find_map(|advice| match advice {
            Advice::Remedy(remedy) => Some(remedy),
            _ => None,
        })
    }

    /// The text, with each piece of advice as `word` puts it. `None` keeps the library's words.
    pub fn worded(&self, word: impl Fn(&Advice) -> Option<String>) -> String {
        let render = |part: &Part| match part {
            Part::Text(text) => text.clone(),
            Part::Advice(advice) => word(advice).unwrap_or_else(|| advice.to_string()),
        };
        self.0.iter().map(render).collect()
    }
}

impl Display for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.worded(|_| None))
    }
}
