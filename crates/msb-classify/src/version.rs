//! msb's version number.

use std::fmt;

use nom::bytes::complete::tag;
use nom::character::complete::{char, one_of, space1, u32};
use nom::combinator::{eof, opt, recognize};
use nom::{IResult, Parser};

use crate::text;

/// A release of msb, ordered by number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Version {
    major: u32,
    minor: u32,
    patch: u32,
}

impl Version {
    /// The release `major.minor.patch`.
    pub const fn new(major: u32, minor: u32, patch: u32) -> Self {
        Self { major, minor, patch }
    }

    /// Reads the output of `msb --version`, or a bare number. A pre-release or build suffix is
    /// ignored; another program's version is `None`.
    pub fn parse(stdout: &str) -> Option<Self> {
        version(text::clean(stdout).trim()).ok().map(|(_, version)| version)
    }
}

fn version(input: &str) -> IResult<&str, Version> {
    let program = opt((tag("msb"), opt(tag(".exe")), space1));
    let end = eof.or(recognize(one_of("-+ \n")));
    (program, opt(char('v')), u32, char('.'), u32, char('.'), u32, end)
        .map(|(_, _, major, _, minor, _, patch, _)| Version::new(major, minor, patch))
        .parse(input)
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.{}", self.major, self.minor, self.patch)
    }
}
