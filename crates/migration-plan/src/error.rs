//! Why a file cannot be planned.

use std::fmt;

use crate::Tool;

/// A file that would not build the schema that its author meant.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Error {
    /// The file or the folder.
    pub name: String,
    /// The line in that file, from 1.
    pub line: Option<usize>,
    /// What is wrong.
    pub cause: Cause,
}

/// What is wrong, and the way out.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message describes its variant")]
pub enum Cause {
    #[error("this is not text; save it as plain SQL in UTF-8")]
    NotText,
    #[error("this is compressed; unpack it first")]
    Compressed,
    #[error("there is no .sql file to run; check the path")]
    NoSql,
    #[error("no file is named as {0} requires; check the path and the names")]
    NoMigrations(Tool),
    #[error(
        "this migration is not plain SQL, and the schema would lack it; run its tool in the \
         closure of `seed_with`"
    )]
    NotSql,
    #[error("this has the same version as {0}; renumber one of them")]
    SameVersion(String),
    #[error(
        "this folder has files of both {0} and {1}; call `migrations` with the one that runs it"
    )]
    TwoTools(Tool, Tool),
    #[error("{0} is not supported; run the migration tool in the closure of `seed_with`")]
    Unsupported(String),
    #[error("{0} refuses this file: {1}")]
    Malformed(Tool, &'static str),
    #[error("this {0} is never closed")]
    Unclosed(&'static str),
    #[error("this `BEGIN` has no `COMMIT`, so Postgres would discard what follows it; add one")]
    NoCommit,
    #[error("the dump ends inside this `COPY`; make the dump again")]
    CutOff,
    #[error("{0} cannot run a command of psql; remove it, or choose `Tool::Psql`")]
    PsqlCommand(Tool),
    #[error("psql allows no command between `\\restrict` and `\\unrestrict`; make the dump again")]
    Restricted,
    #[error("the variable {0} has no value; set it with `Spec::env`")]
    NoValue(String),
    #[error(
        "Flyway needs a value for the placeholder {0}; set the variable {1} with `Spec::env`, or \
         choose `Tool::Psql` if it is plain text"
    )]
    NoPlaceholder(String, String),
    #[error(
        "this sets {setting} for the rest of its session, which under sqlx includes {next} and \
         under psql does not; call `migrations` with `Tool::Sqlx` or `Tool::Psql` to say which"
    )]
    AmbiguousSession { setting: &'static str, next: String },
}

impl Cause {
    pub(crate) fn of(self, name: &str) -> Error {
        Error { name: name.into(), line: None, cause: self }
    }

    pub(crate) fn at(self, name: &str, line: usize) -> Error {
        Error { line: Some(line), ..self.of(name) }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}:{line}: {}", self.name, self.cause),
            None => write!(f, "{}: {}", self.name, self.cause),
        }
    }
}

impl std::error::Error for Error {}
