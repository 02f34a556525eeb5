//! Our Postgres image starts in the steps that make the official one hard to wait for.

use std::fs;

use anyhow::Result;
use sandbox_core::{Client, Ready, Spec};

#[tokio::test]
#[ignore = "needs Docker"]
async fn only_the_first_start_has_a_temporary_server_and_runs_the_init_files() -> Result<()> {
    let files = tempfile::tempdir()?;
    let (sql, script) = (files.path().join("1.sql"), files.path().join("2.sh"));
    fs::write(&sql, "CREATE TABLE runs (who text, listens text)")?;
    let insert = "INSERT INTO runs VALUES ('$(id -un)', current_setting('listen_addresses'))";
    fs::write(&script, format!(r#"psql -U "$POSTGRES_USER" -d "$POSTGRES_DB" -c "{insert}""#))?;
    let spec = Spec::new(servers::postgres()?)
        .env("POSTGRES_PASSWORD", "x")
        .env("POSTGRES_USER", "clerk")
        .env("POSTGRES_DB", "my shop")
        .copy(sql, "/docker-entrypoint-initdb.d/")
        .copy(script, "/docker-entrypoint-initdb.d/")
        .ready(Ready::exec(["pg_isready", "-h", "127.0.0.1"]));
    let db = Client::connect().await?.start(spec).await?;

    let look = "id -un; stat -c %U /proc/1; psql -U clerk -d 'my shop' -Atc 'TABLE runs'";
    // The log goes on from one start to the next.
    for ready_lines in [2, 3] {
        let seen = db.exec(["sh", "-ec", look]).await?.ensure_success()?;
        assert_eq!(seen.stdout_text(), "root\npostgres\npostgres|\n");
        db.stop().await?;
        let log = db.logs().await?.text().await?;
        assert_eq!(log.matches("ready to accept connections").count(), ready_lines, "{log}");
        db.start().await?;
    }
    Ok(())
}
