//! What the real `pg_dump` and `pg_dumpall` write, and scripts with psql's commands.

use anyhow::Result;
use sandbox_core::ErrorKind;

use crate::support::{Home, SHOP, ask, client_program, dump, folder, postgres, refused_with};

const NAME: &str = "my \"shop\" 'db' a=b";

/// Its rows and bodies look like markers, commands and transactions.
const AWKWARD: &str = r#"
CREATE SCHEMA app;
CREATE TABLE app.notes (id serial PRIMARY KEY, text text);
INSERT INTO app.notes (text) VALUES (E'a\n-- +goose Down\nBEGIN;'), ('\connect x'), ('\.'), ('it''s é'), (NULL);
CREATE FUNCTION app.quoted() RETURNS text LANGUAGE sql AS $a$ SELECT '$$;
-- migrate:down
' $a$;
CREATE FUNCTION app.atomic(a int) RETURNS int BEGIN ATOMIC SELECT CASE WHEN a > 0 THEN 1 END; END;
CREATE RULE twice AS ON DELETE TO app.notes DO ALSO (NOTIFY a; NOTIFY b);
ALTER DATABASE :"DBNAME" SET timezone = 'Etc/GMT+3';
COMMENT ON DATABASE :"DBNAME" IS 'the shop';
REVOKE TEMPORARY ON DATABASE :"DBNAME" FROM PUBLIC;
"#;

#[tokio::test]
#[ignore = "needs Docker"]
async fn each_form_of_a_dump_gives_the_database_that_it_was_made_from() -> Result<()> {
    let home = Home::on("docker");
    let source = postgres().database_name(NAME).sql(SHOP).sql(AWKWARD).start(&home).await?;
    let url = source.url().replace(&source.address().to_string(), "127.0.0.1");
    let expected = dump(&source, &url).await?;
    assert!(expected.contains("BEGIN ATOMIC") && expected.contains("it's é"), "{expected}");

    for (flags, database) in [
        (&["--format=plain"][..], "test"),
        (&["--inserts", "--clean", "--if-exists"], "test"),
        (&["--create"], "test"),
        (&["--create", "--clean"], "postgres"),
        (&["--format=custom"], "test"),
        (&["--format=tar"], "test"),
    ] {
        let made = client_program(&source, &[&["pg_dump"], flags, &[&url]].concat()).await?;
        let file = folder(&home, &[("1_dump", made)]).join("1_dump");
        let copy = postgres().database_name(database).sql_files(file).start(&home).await?;
        assert_eq!(dump(&copy, database).await?, expected, "{flags:?}");
        if flags[0] == "--create" {
            assert_eq!(ask(copy.url(), "current_setting('timezone')").await?, "Etc/GMT+3");
        }
    }

    let all = folder(&home, &[("all.sql", client_program(&source, &["pg_dumpall"]).await?)]);
    let copy =
        postgres().database_name(NAME).password("other").sql_files(&all).start(&home).await?;
    assert_eq!(ask(copy.url(), "SELECT count(*) FROM app.notes").await?, "5");
    let seed = postgres().sql_files(&all).seed(&home).await;
    refused_with(seed, ErrorKind::SeedFailed, &["all.sql", "test is empty", NAME, "database_name"]);

    let made = client_program(&source, &["pg_dump", "--create", &url]).await?;
    let late = postgres().sql(SHOP).sql_files(folder(&home, &[("late.sql", made)]));
    refused_with(late.start(&home).await, ErrorKind::CommandFailed, &["late.sql", "would discard"]);
    Ok(())
}

#[tokio::test]
#[ignore = "needs Docker"]
async fn a_script_may_use_psqls_commands_but_not_to_lose_its_work() -> Result<()> {
    let home = Home::on("docker");
    let script = "SELECT 'CREATE DATABASE audit' \\gexec\n\\c audit\nCREATE TABLE log ();\n\\c test\n\
                  CREATE TABLE a (id int);\n\\copy a from stdin\n7\n\\.\n";
    let server = postgres().sql(script).start(&home).await?;
    assert_eq!(ask(server.url(), "SELECT id FROM a").await?, "7");

    let open = postgres().sql("\\set AUTOCOMMIT off\nCREATE TABLE lost ();").start(&home).await;
    refused_with(open, ErrorKind::CommandFailed, &["ends in a transaction"]);
    Ok(())
}
