//! What a tool sends to Postgres for one file.

use crate::file::Source;
use crate::lexer::parse;
use crate::markers::SQLX_NO_TRANSACTION;
use crate::query::{Migration, Query};
use crate::statement::Statement;
use crate::variables::Variables;
use crate::{Error, File, Tool, flyway, halves};

/// `neighbours` are the files of the folder, some of which hold settings.
pub(crate) fn read(
    tool: Tool,
    source: &Source<'_>,
    neighbours: &[File],
    variables: &Variables,
) -> Result<Vec<Migration>, Error> {
    let (text, path) = (source.text()?, source.file.path());
    let is_off =
        |path: String, key| neighbours.iter().any(|it| it.path() == path && it.turns_off(key));
    let forbids = || parse(text).statements.iter().any(Statement::forbids_transaction);
    let whole = Query::whole(text);
    let (is_wrapped, query) = match tool {
        Tool::Dbmate => return halves::dbmate(source),
        Tool::Goose | Tool::SqlMigrate => {
            return Ok(vec![halves::by_line(tool, source, variables)?]);
        }
        Tool::NodePgMigrate => (true, halves::node_pg_migrate(text)),
        Tool::Sqlx => (!text.trim_ascii_start().starts_with(SQLX_NO_TRANSACTION), whole),
        Tool::Diesel => {
            let settings = format!("{}metadata.toml", path.trim_end_matches("up.sql"));
            (!is_off(settings, "run_in_transaction"), whole)
        }
        Tool::Flyway => {
            let is_wrapped = !forbids() && !is_off(format!("{path}.conf"), "executeInTransaction");
            (is_wrapped, Query { is_split: true, ..flyway::with_placeholders(source, variables)? })
        }
        // Each sends a file as one message, and has a version or an option that splits it.
        Tool::GolangMigrate | Tool::Prisma => (false, Query { is_split: forbids(), ..whole }),
        Tool::Psql => (false, Query { is_split: true, ..whole }),
    };
    Ok(vec![Migration { is_wrapped, queries: vec![query] }])
}
