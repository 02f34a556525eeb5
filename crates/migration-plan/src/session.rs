//! The input of one run of `psql`, and the file that each of its lines came from.

use std::fmt;
use std::ops::Range;

use crate::file::count_line_feeds;
use crate::lexer::Parsed;
use crate::query::{Migration, Query};
use crate::statement::Control;
use crate::{Cause, Error, Tool};

/// What reads a session's input. It connects to the plan's database, and stops at the first error.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Program {
    /// `psql --set=ON_ERROR_STOP=1 --file=-`
    Psql,
    /// `pg_restore --exit-on-error`
    PgRestore,
}

/// One run of a program.
#[derive(Clone, PartialEq, Eq)]
pub struct Session {
    name: String,
    program: Program,
    input: Vec<u8>,
    line_feeds: usize,
    origins: Vec<Origin>,
}

/// Where the lines from `first` on came from.
#[derive(Clone, PartialEq, Eq)]
struct Origin {
    first: usize,
    name: String,
    /// `None` for lines that no file has.
    line: Option<usize>,
}

/// Text to put in place of a range. The range's line feeds stay, so that each line keeps its number.
pub(crate) type Edit = (Range<usize>, String);

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Transaction {
    None,
    /// The tool's, which the tool commits.
    OfTool,
    /// The one that Postgres puts around the statements of one message.
    OfMessage,
    /// The file's, from the `BEGIN` at this offset of the query that is being added.
    OfFile(usize),
    /// The same, from this line of an earlier query.
    OfEarlierQuery(usize),
}

impl Session {
    /// What an error calls it: its file, or its folder.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What to run.
    pub fn program(&self) -> Program {
        self.program
    }

    /// What to give that program on its standard input.
    pub fn input(&self) -> &[u8] {
        &self.input
    }

    /// What the program printed, with a file and its line in place of each line of the input.
    pub fn explain(&self, stderr: &str) -> String {
        let located = |text: &str| {
            let (number, said) = text.strip_prefix("psql:<stdin>:")?.split_once(':')?;
            let number: usize = number.parse().ok()?;
            let Origin { first, name, line } =
                self.origins.iter().rfind(|it| it.first <= number)?;
            Some(match line {
                Some(line) => format!("{name}:{}:{said}", line.saturating_add(number - first)),
                None => format!("{name}:{said}"),
            })
        };
        stderr.split_inclusive('\n').map(|text| located(text).unwrap_or(text.into())).collect()
    }

    pub(crate) fn psql(name: &str) -> Self {
        let (input, origins) = (Vec::new(), Vec::new());
        Self { name: name.into(), program: Program::Psql, input, line_feeds: 0, origins }
    }

    pub(crate) fn restore(name: &str, archive: &[u8]) -> Self {
        Self { program: Program::PgRestore, input: archive.into(), ..Self::psql(name) }
    }

    /// Adds lines of ours. An error in them is put down to the file `name`.
    pub(crate) fn add_own(&mut self, name: &str, sql: &str) {
        self.origins.push(Origin { first: self.line_feeds + 1, name: name.into(), line: None });
        self.write(sql.as_bytes());
        self.write(b"\n");
    }

    /// With `is_inside`, the caller begins and commits the tool's transaction.
    pub(crate) fn add_migration(
        &mut self,
        tool: Tool,
        name: &str,
        migration: &Migration,
        is_inside: bool,
    ) -> Result<(), Error> {
        let mut transaction =
            if migration.is_wrapped { Transaction::OfTool } else { Transaction::None };
        if migration.is_wrapped && !is_inside {
            self.add_own(name, "BEGIN;");
        }
        for query in &migration.queries {
            let parsed = query.parse(name)?;
            if let Some(command) = parsed.commands.first() {
                return Err(Cause::PsqlCommand(tool).at(name, query.line_at(command.start)));
            }
            transaction = self.add_query(name, query, &parsed, Vec::new(), transaction);
        }
        match transaction {
            Transaction::OfEarlierQuery(line) if !migration.is_wrapped => {
                return Err(Cause::NoCommit.at(name, line));
            }
            Transaction::None => {}
            _ if is_inside => {}
            _ => self.add_own(name, "COMMIT;"),
        }
        Ok(())
    }

    /// psql sends each statement alone, which lets an error name its line. So this spells out the
    /// transactions that Postgres would begin and commit by itself if they came in one message.
    pub(crate) fn add_query(
        &mut self,
        name: &str,
        query: &Query,
        parsed: &Parsed<'_>,
        mut edits: Vec<Edit>,
        mut transaction: Transaction,
    ) -> Transaction {
        let is_one_message = !query.is_split && parsed.statements.len() > 1;
        for statement in &parsed.statements {
            let Range { start, end } = statement.range;
            transaction = match (statement.control(), transaction) {
                (Some(Control::End), _) => Transaction::None,
                (Some(Control::Begin), Transaction::None | Transaction::OfMessage) => {
                    Transaction::OfFile(start)
                }
                (None, Transaction::None) if is_one_message => {
                    edits.push((start..start, "BEGIN; ".into()));
                    Transaction::OfMessage
                }
                _ => transaction,
            };
            if !statement.is_terminated {
                edits.push((end..end, ";".into()));
            }
        }

        let first = self.line_feeds + 1;
        self.origins.extend(query.runs.iter().map(|(index, line)| Origin {
            first: first + index,
            name: name.into(),
            line: Some(*line),
        }));
        self.write_edited(&query.text, edits);
        if parsed.open_copy.is_some() {
            self.add_own(name, "\\.");
        }
        match transaction {
            Transaction::OfMessage => {
                self.add_own(name, "COMMIT;");
                Transaction::None
            }
            Transaction::OfFile(offset) => Transaction::OfEarlierQuery(query.line_at(offset)),
            other => other,
        }
    }

    fn write_edited(&mut self, text: &[u8], mut edits: Vec<Edit>) {
        edits.sort_by_key(|(range, _)| (range.start, range.end));
        let mut done = 0;
        for (range, new) in edits {
            if range.start >= done {
                self.write(&text[done..range.start]);
                self.write(new.as_bytes());
                self.write(&b"\n".repeat(count_line_feeds(&text[range.clone()])));
                done = range.end;
            }
        }
        self.write(&text[done..]);
        if self.input.last().is_some_and(|last| *last != b'\n') {
            self.write(b"\n");
        }
    }

    fn write(&mut self, bytes: &[u8]) {
        self.line_feeds += count_line_feeds(bytes);
        self.input.extend_from_slice(bytes);
    }
}

/// Without its input, which can be large.
impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut shown = f.debug_struct("Session");
        shown.field("name", &self.name).field("program", &self.program).finish_non_exhaustive()
    }
}
