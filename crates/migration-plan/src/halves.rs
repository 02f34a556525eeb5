//! The up half of a file that holds both directions.

use std::mem::take;

use crate::file::Source;
use crate::markers::{Marker, is_blank_or_comment};
use crate::query::{Migration, Query, numbered_lines};
use crate::variables::Variables;
use crate::{Cause, Error, Tool};

const NO_UP: &str = "the comment that starts the up half must come before any SQL";
const INDENTED: &str = "its comments must start at the start of a line";

/// Each up section is a migration of its own.
pub(crate) fn dbmate(source: &Source<'_>) -> Result<Vec<Migration>, Error> {
    let malformed = |why, line| Err(Cause::Malformed(Tool::Dbmate, why).at(&source.name, line));
    let (mut sections, mut is_up) = (Vec::<(bool, Query)>::new(), false);
    for (number, line) in numbered_lines(source.text()?) {
        match (Marker::of(Tool::Dbmate, line), sections.last_mut()) {
            (Some(_), _) if !line.starts_with(b"--") => return malformed(INDENTED, number),
            (Some(Marker::Up { is_wrapped }), _) => {
                sections.push((is_wrapped, Query::default()));
                is_up = true;
            }
            (None, None) if is_blank_or_comment(line) => {}
            (_, None) => return malformed(NO_UP, number),
            (Some(_), _) => is_up = false,
            (None, Some((_, query))) if is_up => query.push(number, line),
            (None, _) => {}
        }
    }
    if sections.is_empty() {
        return malformed(NO_UP, 1);
    }
    let migration = |(is_wrapped, query)| Migration { is_wrapped, queries: vec![query] };
    Ok(sections.into_iter().map(migration).collect())
}

/// The halves come in either order, and a file without an up half runs whole.
pub(crate) fn node_pg_migrate(text: &[u8]) -> Query {
    let marker = |line| Marker::of(Tool::NodePgMigrate, line);
    let find = |wanted| numbered_lines(text).position(|(_, line)| marker(line) == Some(wanted));
    let Some(up) = find(Marker::Up { is_wrapped: true }) else { return Query::whole(text) };
    let end = find(Marker::Down).filter(|down| *down > up).unwrap_or(usize::MAX);
    let mut query = Query::default();
    numbered_lines(text).take(end).skip(up).for_each(|(number, line)| query.push(number, line));
    query
}

/// For goose and sql-migrate, which send what they have at each line that ends in a semicolon.
pub(crate) fn by_line(
    tool: Tool,
    source: &Source<'_>,
    variables: &Variables,
) -> Result<Migration, Error> {
    const NO_SEMICOLON: &str = "the statement that starts here has no semicolon";
    let malformed = |why, line| Err(Cause::Malformed(tool, why).at(&source.name, line));
    let is_goose = tool == Tool::Goose;
    let mut migration = Migration { is_wrapped: true, queries: Vec::new() };
    let (mut is_up, mut block, mut substitutes) = (None, None, false);
    let mut query = Query::default();
    for (number, line) in numbered_lines(source.text()?) {
        match Marker::of(tool, line) {
            Some(_) if !line.starts_with(b"--") => return malformed(INDENTED, number),
            Some(Marker::Up { .. } | Marker::Down) if block.is_some() => break,
            Some(Marker::Up { .. } | Marker::Down) if !query.is_blank() => break,
            Some(Marker::Up { .. }) if is_goose && is_up.is_some() => {
                return malformed("a file has only one up half", number);
            }
            Some(Marker::Up { is_wrapped }) => {
                migration.is_wrapped &= is_wrapped;
                is_up = Some(true);
            }
            Some(Marker::NoTransaction) => migration.is_wrapped = false,
            Some(Marker::Substitution(is_on)) => substitutes = is_on,
            Some(Marker::Unknown) if is_goose => {
                return malformed("it has no such comment", number);
            }
            Some(Marker::Unknown) => {}
            None if query.is_blank() && is_blank_or_comment(line) => {}
            _ if is_goose && is_up.is_none() => return malformed(NO_UP, number),
            Some(Marker::Down) => is_up = Some(false),
            _ if is_up != Some(true) => {}
            Some(Marker::StatementBegin) => block = Some(number),
            Some(Marker::StatementEnd) => match block.take() {
                Some(_) => migration.queries.push(take(&mut query)),
                None if is_goose => return malformed("this has no `StatementBegin`", number),
                None => {}
            },
            // It drops these even from the body of a function.
            None if !is_goose && line.starts_with(b"-- ") => {}
            None => {
                if substitutes {
                    let line = variables.expand(line).map_err(|it| it.at(&source.name, number))?;
                    query.push(number, &line);
                } else {
                    query.push(number, line);
                }
                if block.is_none() && ends_in_semicolon(line) {
                    migration.queries.push(take(&mut query));
                }
            }
        }
    }
    match block {
        Some(line) => malformed("this has no `StatementEnd`", line),
        None if !query.is_blank() => malformed(NO_SEMICOLON, query.line_at(0)),
        None if is_up.is_none() => malformed(NO_UP, 1),
        None => Ok(migration),
    }
}

fn ends_in_semicolon(line: &[u8]) -> bool {
    let words = line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
    words.take_while(|word| !word.starts_with(b"--")).last().is_some_and(|it| it.ends_with(b";"))
}
