//! Generated migrations, applied by the real tools and by `sql_files`.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use sandbox_core::ErrorKind;
use sandbox_servers::postgres::Tool;

use crate::support::{Home, connect, dump, folder, postgres, refused_with};

const SEEDS: u64 = 4;

/// Each step adds a row to `steps`, so the order shows in the dump.
const FIRST: &str =
    "CREATE SCHEMA one;\nCREATE SCHEMA two;\nCREATE TABLE public.steps (id serial, name text);\n";

fn section(tool: Tool, up: &str, is_wrapped: bool) -> String {
    let (start, option, end) = match tool {
        Tool::Dbmate => ("-- migrate:up", " transaction:false", "-- migrate:down"),
        Tool::SqlMigrate => ("-- +migrate Up", " notransaction", "-- +migrate Down"),
        _ => ("-- Up Migration", "", "-- Down Migration"),
    };
    let option = if is_wrapped { "" } else { option };
    format!("{start}{option}\n{up}\n{end}\nDROP TABLE public.steps;\n")
}

/// Statements whose result depends on the transaction, the session, or how they are split.
fn step(rng: &mut Rng, tool: Tool, name: &str) -> String {
    let schema = ["one", "two"][rng.usize(..2)];
    let function = format!(
        "CREATE FUNCTION f{name}() RETURNS text LANGUAGE plpgsql AS $$\nBEGIN\n-- why\nRETURN ';';\nEND $$;"
    );
    let sql = match rng.usize(..6) {
        0 => format!("SET LOCAL search_path = {schema}, public;"),
        1 => format!(
            "SET search_path = {schema}, public;\nSET timezone = 'Etc/GMT+{}';",
            rng.usize(1..9)
        ),
        2 => format!("SET LOCAL search_path = {schema}, public; CREATE TABLE same_line{name} ();"),
        3 if tool == Tool::SqlMigrate => {
            format!("-- +migrate StatementBegin\n{function}\n-- +migrate StatementEnd")
        }
        3 => function,
        4 => format!(
            "CREATE TEMP TABLE s{name} ON COMMIT DROP AS SELECT 1; LOCK s{name}; TABLE s{name};"
        ),
        _ => "/* ; */ SELECT E'\\';', \"name\" FROM public.steps; -- it's done".into(),
    };
    format!(
        "{sql}\nCREATE TABLE t{name} (at timestamptz DEFAULT '2020-01-01 00:00');\n\
         INSERT INTO public.steps (name) VALUES ('{name}');\n"
    )
}

fn history(rng: &mut Rng, tool: Tool) -> Vec<(String, String)> {
    let mut files = vec![("0_first.sql".into(), section(tool, FIRST, true))];
    let mut version = 0;
    for _ in 0..12 {
        version += rng.usize(1..20);
        let sections = if tool == Tool::Dbmate { rng.usize(1..3) } else { 1 };
        let text = (0..sections).map(|index| {
            if tool != Tool::NodePgMigrate && rng.usize(..6) == 0 {
                return section(tool, "CREATE INDEX CONCURRENTLY ON public.steps (name);", false);
            }
            let steps =
                (0..rng.usize(1..3)).map(|at| step(rng, tool, &format!("{version}_{index}_{at}")));
            section(tool, &steps.collect::<String>(), rng.usize(..3) > 0)
        });
        files.push((format!("{version}_step.sql"), text.collect()));
    }
    files
}

fn migrate(tool: Tool, folder: &Path, url: &str) -> Result<()> {
    let tools = env::var_os("MIGRATORS").context("run this through `cargo xtask test --full`")?;
    let url = format!("{url}?sslmode=disable");
    let mut command = Command::new(Path::new(&tools).join(tool.to_string()));
    command.current_dir(folder.parent().unwrap()).env("DATABASE_URL", &url);
    match tool {
        Tool::Dbmate => command
            .args(["--no-dump-schema", "--migrations-table=public.migrations", "-d"])
            .arg(folder)
            .arg("migrate"),
        Tool::SqlMigrate => {
            let settings = folder.with_extension("yml");
            let text = format!(
                "development: {{dialect: postgres, schema: public, datasource: {url:?}, dir: {folder:?}}}"
            );
            fs::write(&settings, text)?;
            command.args(["up", "-config"]).arg(settings)
        }
        _ => command.args(["up", "--migrations-dir"]).arg(folder),
    };
    let output = command.output()?;
    let said = [output.stdout, output.stderr].concat();
    ensure!(output.status.success(), "{tool}: {}", String::from_utf8_lossy(&said));
    Ok(())
}

async fn builds_what_it_builds(tool: Tool) -> Result<()> {
    let home = Home::on("docker");
    for seed in 0..SEEDS {
        let files = history(&mut Rng::with_seed(seed), tool);
        let folder = folder(&home, &files);
        let server = postgres().sql_files(&folder).start(&home).await?;
        connect(server.url()).await?.batch_execute("CREATE DATABASE theirs").await?;
        let url = server.url().replace("/test", "/theirs");
        if tool == Tool::Dbmate {
            // It records a version once for each section, which its own primary key would refuse.
            connect(&url).await?.batch_execute("CREATE TABLE migrations (version text)").await?;
        }
        migrate(tool, &folder, &url)?;

        let (ours, theirs) = (dump(&server, "test").await?, dump(&server, "theirs").await?);
        assert!(theirs.matches("CREATE TABLE").count() > 6, "{theirs}");
        let difference = ours.lines().zip(theirs.lines()).find(|(a, b)| a != b);
        assert!(ours == theirs, "seed {seed}: {difference:?} from {files:#?}");
    }
    Ok(())
}

#[tokio::test]
#[ignore = "needs Docker"]
async fn dbmate_builds_the_same() -> Result<()> {
    builds_what_it_builds(Tool::Dbmate).await
}

#[tokio::test]
#[ignore = "needs Docker"]
async fn node_pg_migrate_builds_the_same() -> Result<()> {
    builds_what_it_builds(Tool::NodePgMigrate).await
}

#[tokio::test]
#[ignore = "needs Docker"]
async fn sql_migrate_builds_the_same() -> Result<()> {
    builds_what_it_builds(Tool::SqlMigrate).await
}

#[tokio::test]
#[ignore = "needs Docker"]
async fn what_dbmate_cannot_apply_fails_here_too_with_its_file_and_line() -> Result<()> {
    let home = Home::on("docker");
    let index = "SELECT 1;\nCREATE INDEX CONCURRENTLY ON steps (name);";
    let files = [
        ("1_first.sql", section(Tool::Dbmate, FIRST, true)),
        ("2_index.sql", section(Tool::Dbmate, index, false)),
    ];
    let (folder, cause) = (folder(&home, &files), "cannot run inside a transaction block");
    let theirs = migrate(Tool::Dbmate, &folder, postgres().start(&home).await?.url()).unwrap_err();
    assert!(theirs.to_string().contains(cause), "{theirs}");
    let ours = postgres().sql_files(&folder).seed(&home).await;
    refused_with(ours, ErrorKind::SeedFailed, &["2_index.sql:3:", cause]);
    Ok(())
}
