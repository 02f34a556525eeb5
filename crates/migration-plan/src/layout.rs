//! Which files of a folder run, in which order, and by the rules of which tool.

use std::collections::{BTreeMap, BTreeSet};

use jiff::civil::DateTime;
use jiff::tz::Offset;

use crate::file::Source;
use crate::version::{Number, in_version_order, sorted};
use crate::{Cause, Error, Tool, flyway};

/// Files that run one after another. With no tool, nothing shows what they were written for.
pub(crate) struct Group<'a> {
    pub(crate) tool: Option<Tool>,
    pub(crate) sources: Vec<Source<'a>>,
}

pub(crate) struct Folder<'a> {
    pub(crate) name: String,
    /// How many parts of each path lead to this folder.
    pub(crate) depth: usize,
    /// All that is in and below it.
    pub(crate) sources: Vec<Source<'a>>,
}

impl<'a> Folder<'a> {
    pub(crate) fn groups(&self, tool: Option<Tool>) -> Result<Vec<Group<'a>>, Error> {
        let tool = match tool {
            Some(tool) => Some(tool),
            None => self.recognize()?,
        };
        if tool != Some(Tool::Psql) {
            self.refuse_code(tool)?;
        }
        let runnable = self.runnable();
        let at_depth = |depth| runnable.iter().filter(move |it| self.parts(it).len() == depth);
        let direct: Vec<_> = at_depth(1).cloned().collect();
        let inside = |name| {
            at_depth(2).filter(|it| it.file.base_name() == name).cloned().collect::<Vec<_>>()
        };
        let folder = |source: &Source<'a>| self.parts(source)[0];
        let name = |source: &Source<'a>| source.file.base_name();
        let number = |source: &Source<'a>| Number::new(name(source).split_once('_')?.0);
        let sources = match tool {
            None | Some(Tool::Psql) => return self.walk(tool),
            Some(Tool::Sqlx | Tool::GolangMigrate | Tool::Goose) => {
                in_version_order(&direct, number)?
            }
            Some(Tool::Dbmate) => {
                let version =
                    |it: &Source<'a>| Some(leading_digits(name(it))).filter(|it| !it.is_empty());
                sorted(in_version_order(&direct, version)?, name)
            }
            Some(Tool::SqlMigrate) => sorted(direct, |source| {
                let number = Number::new(leading_digits(name(source)));
                (number.is_none(), number, name(source))
            }),
            Some(Tool::NodePgMigrate) => {
                sorted(direct, |it| (milliseconds(name(it)), rank(name(it))))
            }
            Some(Tool::Diesel) => in_version_order(&inside("up.sql"), |source| {
                Some(folder(source).split('_').next()?.replace('-', ""))
            })?,
            Some(Tool::Prisma) => sorted(inside("migration.sql"), folder),
            Some(Tool::Flyway) => flyway::choose(&runnable)?,
        };
        match tool {
            Some(tool) if sources.is_empty() => Err(Cause::NoMigrations(tool).of(&self.name)),
            _ => Ok(vec![Group { tool, sources }]),
        }
    }

    fn parts(&self, source: &Source<'a>) -> Vec<&'a str> {
        source.file.path().split('/').skip(self.depth).collect()
    }

    fn runnable(&self) -> Vec<Source<'a>> {
        let runs = |source: &&Source<'a>| source.file.is_sql() && !self.undoes(source);
        self.sources.iter().filter(runs).cloned().collect()
    }

    fn undoes(&self, source: &Source<'_>) -> bool {
        let (path, name) = (source.file.path(), source.file.base_name().to_lowercase());
        // Alone, `2_scale_down.sql` is an ordinary migration.
        let has_twin =
            |start: &str| self.sources.iter().any(|it| it.file.path() == format!("{start}up.sql"));
        name == "down.sql"
            || [".down.sql", ".rollback.sql"].iter().any(|end| name.ends_with(end))
            || name.contains(".undo.")
            || path.strip_suffix("down.sql").is_some_and(has_twin)
    }

    fn recognize(&self) -> Result<Option<Tool>, Error> {
        let runnable = self.runnable();
        let (direct, below): (Vec<_>, Vec<_>) =
            runnable.iter().partition(|it| self.parts(it).len() == 1);
        let name = |source: &&Source<'a>| source.file.base_name();
        let is_flyways = |source: &&Source<'a>| flyway::is_migration(name(source));
        let suits_flyway = |it: &&Source<'a>| is_flyways(it) || flyway::is_callback(name(it));
        let is_numbered = |source: &&Source<'a>| !leading_digits(name(source)).is_empty();
        if (direct.iter().any(is_flyways) && !direct.iter().any(is_numbered))
            || (direct.is_empty() && below.iter().any(is_flyways) && below.iter().all(suits_flyway))
        {
            return Ok(Some(Tool::Flyway));
        }

        let mut marked = None;
        for source in &direct {
            match (marked, crate::markers::marked(source)?) {
                (Some(one), Some(other)) if one != other => {
                    return Err(Cause::TwoTools(one, other).of(&self.name));
                }
                (_, found) => marked = marked.or(found),
            }
        }
        if marked.is_some() || direct.iter().any(is_flyways) {
            return Ok(marked);
        }
        if direct.iter().any(is_numbered) {
            let is_up = |it: &&Source<'a>| name(it).ends_with(".up.sql");
            let fits = |it: &&Source<'a>| {
                name(it).split_once('_').is_some_and(|it| Number::new(it.0).is_some())
            };
            let is_paired = direct.iter().any(is_up)
                && direct.iter().all(|it| fits(it) || !(is_up(it) || is_numbered(it)));
            return Ok(is_paired.then_some(Tool::GolangMigrate));
        }
        let folders_with = |file: Option<&str>| {
            let paths = below.iter().map(|source| self.parts(source));
            let paths = paths.filter(|path| file.is_none_or(|file| path[1..] == [file]));
            paths.map(|path| path[0]).collect::<BTreeSet<_>>()
        };
        let is_in_each = |file| !below.is_empty() && folders_with(Some(file)) == folders_with(None);
        let by_folder = [("up.sql", Tool::Diesel), ("migration.sql", Tool::Prisma)];
        Ok(by_folder.into_iter().find(|(file, _)| is_in_each(file)).map(|(_, tool)| tool))
    }

    /// To skip a migration that is a program would build a schema without it.
    fn refuse_code(&self, tool: Option<Tool>) -> Result<(), Error> {
        const ENDINGS: [&str; 11] =
            [".cjs", ".go", ".java", ".js", ".mjs", ".py", ".rb", ".rs", ".sh", ".sql.gz", ".ts"];
        let is_code = |source: &&Source<'a>| {
            let name = source.file.base_name();
            let is_here = self.parts(source).len() == 1;
            ENDINGS.iter().any(|end| name.ends_with(end))
                && !name.ends_with("_test.go")
                && match tool {
                    Some(Tool::Flyway) => flyway::is_migration(name),
                    _ => is_here && !leading_digits(name).is_empty(),
                }
        };
        self.sources.iter().find(is_code).map_or(Ok(()), |it| Err(Cause::NotSql.of(&it.name)))
    }

    /// Each file and each folder, by name.
    fn walk(&self, tool: Option<Tool>) -> Result<Vec<Group<'a>>, Error> {
        let mut entries = BTreeMap::<_, Vec<_>>::new();
        for source in &self.sources {
            let parts = self.parts(source);
            entries
                .entry((rank(parts[0]), parts[0], parts.len() > 1))
                .or_default()
                .push(source.clone());
        }
        let mut groups: Vec<Group<'a>> = Vec::new();
        for ((_, name, is_folder), mut sources) in entries {
            let found = if is_folder {
                let name = format!("{}/{name}", self.name);
                let folder = Folder { name, depth: self.depth + 1, sources };
                if folder.runnable().is_empty() { Vec::new() } else { folder.groups(tool)? }
            } else {
                sources.retain(|source| source.file.is_sql() && !self.undoes(source));
                Vec::from_iter((!sources.is_empty()).then_some(Group { tool, sources }))
            };
            for group in found {
                match groups.last_mut() {
                    Some(last) if last.tool == tool && group.tool == tool => {
                        last.sources.extend(group.sources)
                    }
                    _ => groups.push(group),
                }
            }
        }
        Ok(groups)
    }
}

pub(crate) fn leading_digits(name: &str) -> &str {
    &name[..name.bytes().take_while(u8::is_ascii_digit).count()]
}

/// node-pg-migrate names a file by the time, as milliseconds or as a date of 17 digits.
fn milliseconds(name: &str) -> i64 {
    let prefix = name.split('_').next().unwrap_or_default();
    let as_date = || {
        let (seconds, fraction) = prefix.split_at_checked(14).filter(|_| prefix.len() == 17)?;
        let time = DateTime::strptime("%Y%m%d%H%M%S", seconds).ok()?;
        Some(Offset::UTC.to_timestamp(time).ok()?.as_millisecond() + fraction.parse::<i64>().ok()?)
    };
    as_date().or_else(|| prefix.parse().ok()).unwrap_or(0)
}

/// A name with each number padded to one width, so that `V2` sorts before `V10`.
fn rank(name: &str) -> String {
    let runs = name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    runs.map(String::from_utf8_lossy)
        .map(|run| match run.starts_with(|c: char| c.is_ascii_digit()) {
            true => format!("{run:0>40}"),
            // `V1__a` comes before `V1.1__b`.
            false => run.replace('_', " "),
        })
        .collect()
}
