//! Flyway's names, order, callbacks and placeholders.

use crate::file::Source;
use crate::query::{Query, numbered_lines};
use crate::variables::Variables;
use crate::version::{Number, in_version_order};
use crate::{Cause, Error};

/// Flyway does this before each migration. Other settings carry over.
pub(crate) const RESET: &str = "RESET ROLE; RESET search_path;";

/// The callbacks of a migration that a plan has no place for.
const OTHER_CALLBACKS: [&str; 6] = [
    "afterConnect",
    "afterEachMigrateStatement",
    "afterVersioned",
    "beforeEachMigrateStatement",
    "beforeRepeatables",
    "createSchema",
];

/// The part of a name before its description, and the description.
fn parts(name: &str) -> Option<(&str, &str)> {
    let stem = name.rsplit_once('.')?.0;
    Some(stem.split_once("__").unwrap_or((stem, "")))
}

fn version(name: &str, prefix: char) -> Option<Vec<Number>> {
    let text = parts(name)?.0.strip_prefix(prefix)?;
    let mut version: Vec<_> = text.split(['.', '_']).map(Number::new).collect::<Option<_>>()?;
    // 1 and 1.0 are one version.
    while version.last().is_some_and(Number::is_zero) {
        version.pop();
    }
    Some(version)
}

pub(crate) fn is_migration(name: &str) -> bool {
    ['V', 'U', 'B'].iter().any(|prefix| name.contains("__") && version(name, *prefix).is_some())
        || name.starts_with("R__")
}

pub(crate) fn is_callback(name: &str) -> bool {
    let event = name.strip_prefix("before").or(name.strip_prefix("after"));
    event.is_some_and(|event| event.starts_with(char::is_uppercase))
}

/// What `flyway migrate` runs on an empty database, in order.
pub(crate) fn choose<'a>(sources: &[Source<'a>]) -> Result<Vec<Source<'a>>, Error> {
    let versioned = |prefix| in_version_order(sources, |it| version(it.file.base_name(), prefix));
    let named = |prefix: &str| {
        let found = sources.iter().filter_map(|source| {
            let (_, description) = parts(source.file.base_name()).filter(|it| it.0 == prefix)?;
            Some((description.replace('_', " "), source.clone()))
        });
        let mut found: Vec<_> = found.collect();
        found.sort_by(|a, b| a.0.cmp(&b.0));
        found.into_iter().map(|(_, source)| source).collect::<Vec<_>>()
    };
    if let Some(callback) = OTHER_CALLBACKS.into_iter().flat_map(named).next() {
        return Err(Cause::Unsupported("this callback of Flyway".into()).of(&callback.name));
    }

    let baseline = versioned('B')?.pop();
    let covered = baseline.as_ref().and_then(|it| version(it.file.base_name(), 'B'));
    let later =
        versioned('V')?.into_iter().filter(|it| version(it.file.base_name(), 'V') > covered);
    let migrations: Vec<_> = baseline.into_iter().chain(later).chain(named("R")).collect();
    if migrations.is_empty() {
        return Ok(migrations);
    }
    let (before, after) = (named("beforeEachMigrate"), named("afterEachMigrate"));
    let each = migrations.into_iter().flat_map(|it| [&before[..], &[it], &after].concat());
    let last = ["afterMigrateApplied", "afterMigrate"].into_iter().flat_map(named);
    Ok(named("beforeMigrate").into_iter().chain(each).chain(last).collect())
}

/// Takes each value from the variable that Flyway itself reads it from.
pub(crate) fn with_placeholders(
    source: &Source<'_>,
    variables: &Variables,
) -> Result<Query, Error> {
    let mut query = Query::default();
    for (number, line) in numbered_lines(source.text()?) {
        let is_comment = line.trim_ascii_start().starts_with(b"--");
        let (mut filled, mut rest) = (Vec::new(), line);
        while let Some(start) = rest.windows(2).position(|pair| pair == b"${")
            && let Some(length) = rest[start..].iter().position(|byte| *byte == b'}')
        {
            let placeholder = &rest[start..=start + length];
            let name = String::from_utf8_lossy(&placeholder[2..length]);
            let variable = format!("FLYWAY_PLACEHOLDERS_{}", name.to_uppercase());
            let value = match variables.0.get(&variable) {
                Some(value) => value.as_bytes(),
                // `${flyway:timestamp}` in a comment is the usual way to make a file run each time.
                None if is_comment => placeholder,
                None if name == "flyway:defaultSchema" => b"public",
                None if name.starts_with("flyway:") => {
                    let cause = Cause::Unsupported(format!("the placeholder {name}"));
                    return Err(cause.at(&source.name, number));
                }
                None => {
                    return Err(
                        Cause::NoPlaceholder(name.into(), variable).at(&source.name, number)
                    );
                }
            };
            filled.extend([&rest[..start], value].concat());
            rest = &rest[start + length + 1..];
        }
        query.push(number, &[&filled, rest].concat());
    }
    Ok(query)
}
