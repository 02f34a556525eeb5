//! The grammar of msb's error report: `error: HEADLINE`, then any number of `  → DETAIL` lines.

use std::fmt;

use nom::branch::alt;
use nom::bytes::complete::{tag, tag_no_case, take_till1, take_until};
use nom::character::complete::{char, digit1, one_of, space0, space1};
use nom::combinator::{eof, rest, value, verify};
use nom::sequence::preceded;
use nom::{IResult, Parser};

use crate::text;

/// One error as msb prints it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Report {
    /// What follows `error:`.
    pub headline: String,
    /// What follows each arrow: the underlying cause, if any, and then hints.
    pub details: Vec<String>,
}

impl Report {
    /// Finds every report in the last [`INPUT_LIMIT`](crate::INPUT_LIMIT) bytes of `stderr`, in
    /// order. Warnings, progress lines and a shell's decoration are skipped.
    pub fn parse(stderr: &str) -> Vec<Self> {
        let cleaned = text::clean(text::last_lines(stderr));
        let printed = Printed::parse(&cleaned);
        printed.errors.iter().map(|error| error.readings()[0].clone()).collect()
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.headline)?;
        for (index, detail) in self.details.iter().enumerate() {
            write!(f, "{} {detail}", if index == 0 { ':' } else { ';' })?;
        }
        Ok(())
    }
}

/// Cleaned output, sorted into errors and the rest.
#[derive(Debug, Default)]
pub(crate) struct Printed<'a> {
    pub(crate) errors: Vec<Wrapped<'a>>,
    /// Lines that belong to no error or warning.
    pub(crate) strays: Vec<&'a str>,
    /// Whether PowerShell, which wraps long lines, has handled the output. msb itself never wraps.
    pub(crate) decorated: bool,
}

impl<'a> Printed<'a> {
    pub(crate) fn parse(cleaned: &'a str) -> Self {
        let decorated =
            cleaned.lines().any(|line| program_prefix(line).is_ok() || decoration(line).is_ok());
        let mut printed = Self { decorated, ..Self::default() };
        let mut within = Within::Nothing;
        let mut in_decoration = false;
        for line in cleaned.lines().map(Line::parse) {
            if in_decoration && matches!(line, Line::Text(_)) {
                continue;
            }
            in_decoration = matches!(line, Line::Decoration);
            match (line, within, printed.errors.last_mut()) {
                (Line::Error(headline), ..) => {
                    printed.errors.push(Wrapped { parts: vec![vec![headline]] });
                    within = Within::Error;
                }
                (Line::Warning, ..) => within = Within::Warning,
                (Line::Progress, ..) => within = Within::Nothing,
                (Line::Decoration | Line::DecorationEnd, ..) => {}
                (Line::Blank, Within::Error, _) => within = Within::PausedError,
                (Line::Blank, Within::Warning, _) => within = Within::Nothing,
                (Line::Detail(detail), Within::Error | Within::PausedError, Some(error)) => {
                    error.parts.push(vec![detail]);
                    within = Within::Error;
                }
                (Line::Text(more), Within::Error, Some(error)) => error.extend(more),
                (Line::Blank, ..) | (Line::Detail(_), Within::Warning, _) => {}
                (Line::Text(stray) | Line::Detail(stray), ..) => printed.strays.push(stray.trim()),
            }
        }
        printed
    }
}

#[derive(Clone, Copy)]
enum Within {
    Nothing,
    Warning,
    Error,
    /// After a blank line, which PowerShell puts before the details and clap before its usage.
    PausedError,
}

/// A headline and its details, each as the lines that a console broke it into.
#[derive(Debug)]
pub(crate) struct Wrapped<'a> {
    parts: Vec<Vec<&'a str>>,
}

impl<'a> Wrapped<'a> {
    fn extend(&mut self, line: &'a str) {
        if let Some(part) = self.parts.last_mut() {
            part.push(line);
        }
    }

    /// The ways to undo the wrapping, likeliest first: a break may stand for a space, or fall
    /// inside a word.
    pub(crate) fn readings(&self) -> Vec<Report> {
        let spaced = self.join(|lines| text::one_line(&lines.join("\n")));
        let glued = self.join(|lines| lines.concat().trim().to_owned());
        let spaces_were_kept = self.parts.iter().flatten().any(|line| line.ends_with(' '));
        match (spaced == glued, spaces_were_kept) {
            (true, _) => vec![spaced],
            (false, true) => vec![glued, spaced],
            (false, false) => vec![spaced, glued],
        }
    }

    /// The reading in which nothing was wrapped, and the extra lines are some other program's.
    pub(crate) fn first_lines(&self) -> Report {
        self.join(|lines| lines[0].trim().to_owned())
    }

    fn join(&self, join_lines: impl Fn(&[&str]) -> String) -> Report {
        let mut parts = self.parts.iter().map(|lines| join_lines(lines));
        Report { headline: parts.next().unwrap_or_default(), details: parts.collect() }
    }
}

#[derive(Clone, Copy, Debug)]
enum Line<'a> {
    Error(&'a str),
    Detail(&'a str),
    Warning,
    Progress,
    /// Part of the block in which PowerShell points at the command that wrote to stderr.
    Decoration,
    DecorationEnd,
    Blank,
    Text(&'a str),
}

impl<'a> Line<'a> {
    fn parse(line: &'a str) -> Self {
        alt((message, preceded(program_prefix, message), decoration))
            .parse(line)
            .map_or(Self::Text(line), |(_, parsed)| parsed)
    }
}

fn message(line: &str) -> IResult<&str, Line<'_>> {
    alt((
        preceded((space0, tag_no_case("error:"), space0), rest).map(Line::Error),
        value(Line::Warning, (space0, tag("warn:"))),
        value(Line::Progress, (space0, one_of("✓✗•"))),
        preceded((arrow, space1), rest).map(Line::Detail),
        value(Line::Blank, (space0, eof)),
    ))
    .parse(line)
}

/// `→`, or what a wrong code page makes of it: `â†’`, `ΓåÆ`, `???` and the like.
fn arrow(line: &str) -> IResult<&str, &str> {
    let mangled = verify(take_till1(|character| character == ' '), |word: &str| {
        word.chars().count() <= 8 && word.chars().all(|c| !c.is_ascii() || c == '?')
    });
    alt((preceded(space0, alt((tag("→"), tag("->")))), preceded(space1, mangled))).parse(line)
}

/// The `msb.exe : ` that PowerShell puts before a program's first line on stderr.
fn program_prefix(line: &str) -> IResult<&str, ()> {
    let is_msb = |program: &str| program.trim_end_matches(".exe").ends_with("msb");
    value((), (verify(take_until(" : "), is_msb), tag(" : "))).parse(line)
}

fn decoration(line: &str) -> IResult<&str, Line<'_>> {
    let position = (tag("At "), take_until(" char:"), tag(" char:"), digit1, space0, eof);
    let plus = || (space0, char('+'), space1);
    alt((
        value(Line::Decoration, position),
        value(Line::DecorationEnd, (plus(), tag("FullyQualifiedErrorId"))),
        value(Line::Decoration, (plus(), tag("CategoryInfo"))),
    ))
    .parse(line)
}
