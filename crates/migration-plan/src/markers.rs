//! The comments that tell which tool a file was written for, and where its halves begin.

use crate::file::{Source, lines};
use crate::tool::Tool;
use crate::{Cause, Error, lexer};

/// The comments that start the down half in other tools. Run whole, such a file undoes itself.
const FOREIGN_MARKERS: [(&str, &str); 3] = [
    ("create above / drop below", "tern"),
    ("//@UNDO", "MyBatis Migrations"),
    ("!Downs", "Play Evolutions"),
];

/// The tool that a file's comments name. What only looks like one, in a string or a row, is none.
pub(crate) fn marked(source: &Source<'_>) -> Result<Option<Tool>, Error> {
    let text = source.file.text();
    let text = if is_dump(text) { header(text) } else { text };
    let mut halves = Vec::new();
    for comment in lexer::parse(text).comments {
        let before = text[..comment.start].trim_ascii_end();
        if !before.is_empty() && !text[before.len()..comment.start].contains(&b'\n') {
            continue;
        }
        let line = &text[comment];
        let said = String::from_utf8_lossy(line);
        let said = said.trim_matches(['-', ' ']);
        if let Some((_, tool)) = FOREIGN_MARKERS.iter().find(|(marker, _)| said == *marker) {
            return Err(Cause::Unsupported(format!("the format of {tool}")).of(&source.name));
        }
        let has = |tool: &Tool| Marker::of(*tool, line).is_some_and(|it| it != Marker::Unknown);
        if let Some(tool) = [Tool::Goose, Tool::Dbmate, Tool::SqlMigrate].into_iter().find(has) {
            return Ok(Some(tool));
        }
        halves.extend(Marker::of(Tool::NodePgMigrate, line));
    }
    // People also write one of these as a plain comment, in a file that has only one half.
    if halves.contains(&Marker::Up { is_wrapped: true }) && halves.contains(&Marker::Down) {
        return Ok(Some(Tool::NodePgMigrate));
    }
    let first = text.trim_ascii_start();
    let of_sqlx = [SQLX_NO_TRANSACTION, b"-- Add migration script", b"-- Add up migration script"];
    Ok(of_sqlx.iter().any(|it| first.starts_with(it)).then_some(Tool::Sqlx))
}

pub(crate) const SQLX_NO_TRANSACTION: &[u8] = b"-- no-transaction";

/// Whether `pg_dump` or `pg_dumpall` wrote it.
pub(crate) fn is_dump(text: &[u8]) -> bool {
    is_cluster_dump(text) || has_heading(text, b"-- PostgreSQL database dump")
}

pub(crate) fn is_cluster_dump(text: &[u8]) -> bool {
    has_heading(text, b"-- PostgreSQL database cluster dump")
}

fn has_heading(text: &[u8], heading: &[u8]) -> bool {
    lines(header(text)).any(|line| line.trim_ascii() == heading)
}

/// The comments and blank lines at the start.
fn header(text: &[u8]) -> &[u8] {
    &text[..lines(text).take_while(|line| is_blank_or_comment(line)).map(<[u8]>::len).sum()]
}

pub(crate) fn is_blank_or_comment(line: &[u8]) -> bool {
    matches!(line.trim_ascii(), [] | [b'-', b'-', ..])
}

/// A comment that is meant for the tool.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Marker {
    Up { is_wrapped: bool },
    Down,
    StatementBegin,
    StatementEnd,
    NoTransaction,
    Substitution(bool),
    Unknown,
}

impl Marker {
    pub(crate) fn of(tool: Tool, line: &[u8]) -> Option<Self> {
        let said = String::from_utf8_lossy(line.trim_ascii().strip_prefix(b"--")?).to_lowercase();
        let said =
            if tool == Tool::NodePgMigrate { said.trim_start_matches(['-', ' ']) } else { &said };
        let words: Vec<_> = said.split_whitespace().collect();
        let up_unless = |option| Self::Up { is_wrapped: !words.contains(&option) };
        Some(match (tool, &words[..]) {
            (Tool::Goose, ["+goose", "up"]) => Self::Up { is_wrapped: true },
            (Tool::Goose, ["+goose", "no", "transaction"]) => Self::NoTransaction,
            (Tool::Goose, ["+goose", "envsub", "on"]) => Self::Substitution(true),
            (Tool::Goose, ["+goose", "envsub", "off"]) => Self::Substitution(false),
            (Tool::SqlMigrate, ["+migrate", "up", ..]) => up_unless("notransaction"),
            (Tool::Goose, ["+goose", rest @ ..]) | (Tool::SqlMigrate, ["+migrate", rest @ ..]) => {
                match rest {
                    ["down", ..] => Self::Down,
                    ["statementbegin"] => Self::StatementBegin,
                    ["statementend"] => Self::StatementEnd,
                    _ => Self::Unknown,
                }
            }
            (Tool::Dbmate, ["migrate:up", ..]) => up_unless("transaction:false"),
            (Tool::Dbmate, ["migrate:down", ..]) => Self::Down,
            (Tool::NodePgMigrate, [half, next, ..]) if next.starts_with("migration") => match *half
            {
                "up" => Self::Up { is_wrapped: true },
                "down" => Self::Down,
                _ => return None,
            },
            _ => return None,
        })
    }
}
