//! A file that has a session to itself: a dump, a script for psql, or SQL that names no tool.

use std::collections::BTreeMap;

use crate::file::Source;
use crate::layout::leading_digits;
use crate::lexer::{Parsed, parse};
use crate::markers::{is_cluster_dump, is_dump};
use crate::query::Query;
use crate::session::{Edit, Transaction};
use crate::statement::{Control, Statement, Token};
use crate::{Cause, Error, Session, Tool, flyway};

/// Who runs the plan, and the database that it fills.
#[derive(Debug, Clone)]
pub(crate) struct Target {
    pub(crate) user: String,
    pub(crate) database: String,
}

pub(crate) struct Script {
    pub(crate) session: Session,
    /// The other databases that it connects to.
    pub(crate) elsewhere: Vec<String>,
}

/// Postgres numbers what users make from 16384 on.
pub(crate) const HAS_OBJECTS: &str = "EXISTS (SELECT FROM pg_depend WHERE objid >= 16384 \
     UNION ALL SELECT FROM pg_namespace WHERE oid >= 16384 AND nspname <> 'public')";

/// A statement that fails with `message` if `condition` holds.
pub(crate) fn fail_if(condition: &str, message: &str) -> String {
    let literal = |text: &str| {
        format!("E'{}'", text.replace('\\', r"\\").replace('\'', "''").replace('\n', r"\n"))
    };
    let raise = format!("RAISE USING MESSAGE = {}", literal(message));
    format!("DO {};", literal(&format!("BEGIN IF {condition} THEN {raise}; END IF; END")))
}

/// Without a tool, the content decides on a transaction.
pub(crate) fn plan(
    source: &Source<'_>,
    tool: Option<Tool>,
    target: &Target,
) -> Result<Script, Error> {
    let name = &source.name;
    if let Some(archive) = source.file.archive() {
        return Ok(Script { session: Session::restore(name, archive), elsewhere: Vec::new() });
    }
    let text = source.text()?;
    let mut query = Query::whole(text);
    let parsed = parse(text);
    let refuse = |cause: Cause, offset| Err(cause.at(name, query.line_at(offset)));
    if let Some((what, offset)) = parsed.unclosed {
        return refuse(Cause::Unclosed(what), offset);
    }
    if let Some(offset) = parsed.open_copy.filter(|_| is_dump(text)) {
        return refuse(Cause::CutOff, offset);
    }

    // The dump of one database fills ours, whatever it was called.
    let is_one_dump = is_dump(text) && !is_cluster_dump(text);
    let mut created = parsed.statements.iter().filter(|it| it.starts_with("create database"));
    let ours = created.find_map(|statement| {
        statement.database().map(Token::value).filter(|it| is_one_dump || *it == target.database)
    });
    let mut edits = Vec::new();
    let (mut elsewhere, mut is_restricted, mut has_commands) = (Vec::new(), false, false);
    for range in &parsed.commands {
        let command = String::from_utf8_lossy(&text[range.clone()]);
        let (verb, arguments) = command.split_once(char::is_whitespace).unwrap_or((&command, ""));
        match verb {
            // An older psql lacks these, and their key is new in each dump.
            r"\restrict" | r"\unrestrict" => {
                is_restricted = verb == r"\restrict";
                edits.push((range.clone(), String::new()));
                continue;
            }
            _ if is_restricted => return refuse(Cause::Restricted, range.start),
            r"\c" | r"\connect" => {
                let earlier = parsed.statements.partition_point(|it| it.range.start < range.start);
                if let Some(begin) = open_begin(&parsed.statements[..earlier]) {
                    return refuse(Cause::NoCommit, begin);
                }
                match connected_database(arguments) {
                    Some(database) if is_one_dump && ours.as_ref() == Some(&database) => {
                        edits.push((range.clone(), connect(&target.database)));
                    }
                    database => elsewhere.extend(database.filter(|it| *it != target.database)),
                }
            }
            _ => {}
        }
        has_commands = true;
    }
    if let Some(begin) = open_begin(&parsed.statements) {
        return refuse(Cause::NoCommit, begin);
    }

    let mut session = Session::psql(name);
    if let Some(ours) = &ours {
        edits.extend(renaming(&parsed, ours, &target.database));
        let other = if target.database == "postgres" { "template1" } else { "postgres" };
        let message = "this file creates the database anew, which would discard what is in it; \
                       run it before any other SQL";
        session.add_own(name, &fail_if(HAS_OBJECTS, message));
        session.add_own(name, &connect(other));
        session.add_own(name, &format!("DROP DATABASE {};", identifier(&target.database)));
        if !has_commands {
            elsewhere.push(other.into());
        }
    }
    if is_cluster_dump(text) {
        // That role exists, and the dump would change its password.
        let own =
            parsed.statements.iter().filter(|it| it.defined_role().as_ref() == Some(&target.user));
        edits.extend(own.map(|statement| (statement.range.clone(), String::new())));
    }
    let is_plain = tool.is_none() && !has_commands && !is_dump(text);
    query.is_split = !(is_plain && wants_transaction(&parsed.statements, is_versioned(source)));
    session.add_query(name, &query, &parsed, edits, Transaction::None);
    if has_commands {
        // A command can begin a transaction that the text does not show.
        let message =
            "the file ends in a transaction, which Postgres would discard; add a `COMMIT`";
        session.add_own(name, r"\set AUTOCOMMIT on");
        session.add_own(name, &fail_if("now() <> statement_timestamp()", message));
    }
    Ok(Script { session, elsewhere })
}

/// Refuses numbered files whose result depends on whether they share a session.
pub(crate) fn check_sessions(sources: &[Source<'_>]) -> Result<(), Error> {
    let mut carried = BTreeMap::new();
    for source in sources.iter().filter(|it| is_versioned(it) && !is_dump(it.file.text())) {
        let (text, mut own) = (source.file.text(), BTreeMap::new());
        let parsed = parse(text);
        if !parsed.commands.is_empty() {
            return Ok(());
        }
        for statement in &parsed.statements {
            for setting in statement.settings() {
                carried.remove(setting.name);
                own.insert(setting.name, (!setting.is_default).then_some(statement.range.start));
            }
            let only_sets = statement.starts_with("set") || statement.starts_with("reset");
            if !only_sets
                && statement.control().is_none()
                && let Some((setting, (earlier, offset))) = carried.pop_first()
            {
                let Source { name, file }: &Source<'_> = earlier;
                let cause = Cause::AmbiguousSession { setting, next: source.name.clone() };
                return Err(cause.at(name, Query::whole(file.text()).line_at(offset)));
            }
        }
        carried.extend(own.into_iter().filter_map(|(name, at)| Some((name, (source, at?)))));
    }
    Ok(())
}

fn is_versioned(source: &Source<'_>) -> bool {
    let name = source.file.base_name();
    let is_numbered = !leading_digits(name).is_empty();
    is_numbered || flyway::is_migration(name) || matches!(name, "up.sql" | "migration.sql")
}

/// Migration tools put a file in a transaction, and psql does not. The statements show which it needs.
fn wants_transaction(statements: &[Statement<'_>], is_versioned: bool) -> bool {
    let (mut is_open, mut needs_one, mut suits_one) = (false, false, is_versioned);
    for statement in statements {
        if statement.forbids_transaction() {
            return false;
        }
        is_open = statement.control().map_or(is_open, |control| control != Control::End);
        needs_one |= !is_open && statement.needs_transaction();
        suits_one &= statement.control().is_none() && !statement.may_need_own_commit();
    }
    needs_one || suits_one
}

/// Where the transaction starts that these statements leave open.
fn open_begin(statements: &[Statement<'_>]) -> Option<usize> {
    let last = statements.iter().rfind(|statement| statement.control().is_some())?;
    (last.control() != Some(Control::End)).then_some(last.range.start)
}

/// The database `old` has been dropped already, and is to be called `new`.
fn renaming(parsed: &Parsed<'_>, old: &str, new: &str) -> Vec<Edit> {
    let edit = |statement: &Statement<'_>| {
        let named = statement.database().filter(|token| token.value() == old)?;
        Some(match statement.starts_with("drop") {
            true => (statement.range.clone(), String::new()),
            false => (named.range(), identifier(new)),
        })
    };
    parsed.statements.iter().filter_map(edit).collect()
}

fn identifier(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// Alone, a name with `=` would be read as settings.
fn connect(database: &str) -> String {
    let settings = format!("dbname='{}'", database.replace('\\', r"\\").replace('\'', r"\'"));
    format!(r"\connect -reuse-previous=on {}", identifier(&settings))
}

/// The database that these arguments of `\connect` name, if they name one.
fn connected_database(arguments: &str) -> Option<String> {
    let arguments = arguments.trim();
    let arguments = arguments.strip_prefix("-reuse-previous=on").unwrap_or(arguments).trim_start();
    let first = match arguments.starts_with(['"', '\'']) {
        true => parse(arguments.as_bytes()).statements.first()?.first().value(),
        false => arguments.split_whitespace().next()?.trim_end_matches(';').to_owned(),
    };
    let Some(quoted) = first.strip_prefix("dbname='").and_then(|it| it.strip_suffix('\'')) else {
        return Some(first).filter(|name| name != "-");
    };
    Some(quoted.split(r"\\").map(|part| part.replace('\\', "")).collect::<Vec<_>>().join("\\"))
}
