//! The sessions that fill one database.

use crate::file::Source;
use crate::layout::{Folder, Group};
use crate::query::Migration;
use crate::script::{self, HAS_OBJECTS, Target, fail_if};
use crate::statement::Statement;
use crate::variables::Variables;
use crate::{Cause, Error, File, Session, Tool, flyway, lexer, migration};

/// What to run, in order, to fill one empty database.
#[derive(Debug, Clone)]
pub struct Plan {
    target: Target,
    variables: Variables,
    sessions: Vec<Session>,
    last_check: Option<Session>,
}

impl Plan {
    /// An empty plan, which the superuser `user` runs in `database`.
    pub fn new(user: impl Into<String>, database: impl Into<String>) -> Self {
        let target = Target { user: user.into(), database: database.into() };
        Self { target, variables: Variables::default(), sessions: Vec::new(), last_check: None }
    }

    /// Gives a value to goose's `ENVSUB` and to Flyway's placeholders, in the files added after it.
    pub fn set_variable(&mut self, name: impl Into<String>, value: impl Into<String>) {
        self.variables.0.insert(name.into(), value.into());
    }

    /// Adds one file. Without a `tool`, its name and comments say which it was written for.
    pub fn add_file(&mut self, file: &File, tool: Option<Tool>) -> Result<(), Error> {
        let source = Source { name: file.path().into(), file };
        let tool = tool.or(flyway::is_migration(file.base_name()).then_some(Tool::Flyway));
        let tool = if tool.is_some() { tool } else { crate::markers::marked(&source)? };
        self.add_group(file.path(), &Group { tool, sources: vec![source] }, &[])
    }

    /// Like [`Plan::add_file`], for SQL that has no path. An error calls it `name`.
    pub fn add_text(&mut self, name: &str, sql: &str) -> Result<(), Error> {
        let source = Source { name: name.into(), file: &File::new("", sql) };
        self.add_group(
            name,
            &Group { tool: crate::markers::marked(&source)?, sources: vec![source] },
            &[],
        )
    }

    /// Adds the folder `name`, given all `files` in and below it that are not hidden, in any order.
    ///
    /// Without a `tool`, the files' names and comments say which they were written for.
    pub fn add_folder(
        &mut self,
        name: &str,
        files: &[File],
        tool: Option<Tool>,
    ) -> Result<(), Error> {
        let source = |file| Source { name: format!("{name}/{}", File::path(file)), file };
        let mut sources: Vec<_> = files.iter().map(source).collect();
        sources.sort_by(|a, b| a.name.cmp(&b.name));
        let groups = Folder { name: name.into(), depth: 0, sources }.groups(tool)?;
        if groups.is_empty() {
            return Err(Cause::NoSql.of(name));
        }
        groups.iter().try_for_each(|group| self.add_group(name, group, files))
    }

    /// What to run, in order.
    pub fn sessions(&self) -> &[Session] {
        &self.sessions
    }

    /// What to run once the database should be full. It fails if the SQL filled only others.
    pub fn last_checks(&self) -> &[Session] {
        self.last_check.as_slice()
    }

    /// Bytes that differ whenever what is run does. The names of files do not count.
    pub fn fingerprint(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        for session in &self.sessions {
            bytes.push(session.program() as u8);
            bytes.extend((session.input().len() as u64).to_le_bytes());
            bytes.extend_from_slice(session.input());
        }
        bytes
    }

    fn add_group(&mut self, name: &str, group: &Group<'_>, files: &[File]) -> Result<(), Error> {
        match group.tool {
            None => script::check_sessions(&group.sources)?,
            Some(Tool::Psql) => {}
            Some(tool) => return self.add_migrations(tool, name, &group.sources, files),
        }
        for source in &group.sources {
            let script = script::plan(source, group.tool, &self.target)?;
            self.sessions.push(script.session);
            self.expect_objects(&source.name, script.elsewhere);
        }
        Ok(())
    }

    /// A tool runs all of its files on one connection, so what one sets holds for the next.
    fn add_migrations(
        &mut self,
        tool: Tool,
        name: &str,
        sources: &[Source<'_>],
        files: &[File],
    ) -> Result<(), Error> {
        let mut migrations = Vec::new();
        for source in sources {
            let read = migration::read(tool, source, files, &self.variables)?;
            migrations.extend(read.into_iter().map(|migration| (&source.name, migration)));
        }
        // It uses one transaction for all files. Those whose files fail in that turn it off.
        let is_one_transaction =
            tool == Tool::NodePgMigrate && !migrations.iter().any(|(_, it)| needs_own_commit(it));
        let mut session = Session::psql(name);
        if is_one_transaction {
            session.add_own(name, "BEGIN;");
        }
        for (name, migration) in &migrations {
            if tool == Tool::Flyway {
                session.add_own(name, flyway::RESET);
            }
            session.add_migration(tool, name, migration, is_one_transaction)?;
        }
        if is_one_transaction {
            session.add_own(name, "COMMIT;");
        }
        self.sessions.push(session);
        Ok(())
    }

    fn expect_objects(&mut self, name: &str, mut elsewhere: Vec<String>) {
        if elsewhere.is_empty() || self.last_check.is_some() {
            return;
        }
        elsewhere.dedup();
        let message = format!(
            "the database {} is empty, because this file ran in {}; pass the one that the tests \
             use to `database_name`",
            self.target.database,
            elsewhere.join(", ")
        );
        let mut check = Session::psql(name);
        check.add_own(name, &fail_if(&format!("NOT {HAS_OBJECTS}"), &message));
        self.last_check = Some(check);
    }
}

fn needs_own_commit(migration: &Migration) -> bool {
    let needs = |it: &Statement<'_>| it.may_need_own_commit() || it.control().is_some();
    migration.queries.iter().any(|query| lexer::parse(&query.text).statements.iter().any(needs))
}
