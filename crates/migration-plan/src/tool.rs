//! The tools, and how a file shows which one it was written for.

use std::fmt;

use crate::file::{Source, lines};
use crate::halves::Marker;
use crate::{Cause, Error, lexer};

/// A program that applies SQL files to Postgres.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Tool {
    /// `psql -f` for each file, whole, with no transaction added.
    Psql,
    /// dbmate: `1_name.sql`, with `-- migrate:up`.
    Dbmate,
    /// Diesel: `1_name/up.sql`.
    Diesel,
    /// Flyway: `V1__name.sql`.
    Flyway,
    /// golang-migrate: `1_name.up.sql`.
    GolangMigrate,
    /// goose: `1_name.sql`, with `-- +goose Up`.
    Goose,
    /// node-pg-migrate: `1_name.sql`, with `-- Up Migration`.
    NodePgMigrate,
    /// Prisma: `1_name/migration.sql`.
    Prisma,
    /// sql-migrate: `1_name.sql`, with `-- +migrate Up`.
    SqlMigrate,
    /// sqlx: `1_name.sql` or `1_name.up.sql`.
    Sqlx,
}

impl fmt::Display for Tool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Psql => "psql",
            Self::Dbmate => "dbmate",
            Self::Diesel => "Diesel",
            Self::Flyway => "Flyway",
            Self::GolangMigrate => "golang-migrate",
            Self::Goose => "goose",
            Self::NodePgMigrate => "node-pg-migrate",
            Self::Prisma => "Prisma",
            Self::SqlMigrate => "sql-migrate",
            Self::Sqlx => "sqlx",
        })
    }
}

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
