//! The manual's Postgres snippets, as `build.rs` took them from its pages.
//!
//! No connection here is tried twice: a sandbox that was called ready must answer at once.

use anyhow::Result;
use sandbox_core::{Client, Sandbox};
use tokio_postgres::NoTls;

macro_rules! snippet {
    ($path:literal) => {
        include!(concat!(env!("OUT_DIR"), "/", $path));
    };
}

/// Adds a user, and returns how many there then are.
async fn add_user(db: &Sandbox, password: &str) -> Result<i64> {
    let url = format!("postgres://postgres:{password}@{}/postgres", db.address(5432)?);
    let (sql, connection) = tokio_postgres::connect(&url, NoTls).await?;
    tokio::spawn(connection);
    let add = "CREATE TABLE IF NOT EXISTS users (name text); INSERT INTO users VALUES ('next')";
    sql.batch_execute(add).await?;
    Ok(sql.query_one("SELECT count(*) FROM users", &[]).await?.get(0))
}

/// Uses a database that has `users` rows: as it is, after a restart, and restored from a live save.
async fn use_restart_and_restore(db: Sandbox, password: &str, users: i64) -> Result<()> {
    assert_eq!(add_user(&db, password).await?, users + 1);
    db.stop().await?;
    db.start().await?;
    assert_eq!(add_user(&db, password).await?, users + 2);

    let keep = Client::connect().await?;
    let live = db.checkpoint(db.name().as_str()).await?;
    let copy = keep.restore(&live).await?;
    assert_eq!(add_user(&copy, password).await?, users + 3);
    copy.remove().await?;
    keep.remove_checkpoint(&live.name).await?;
    Ok(db.remove().await?)
}

mod readme {
    snippet!("README.md/main.rs");

    #[test]
    #[ignore = "needs Docker"]
    fn its_checkpoint_holds_the_seed() -> anyhow::Result<()> {
        // The snippet would replace a checkpoint of that name in the user's own home.
        assert!(std::env::var_os("SANDKEEP_HOME").is_some(), "run this through `cargo xtask test`");
        main()?;
        tokio::runtime::Runtime::new()?.block_on(async {
            let keep = Client::connect().await?;
            let copy = keep.restore(&keep.checkpoint("seeded").await?).await?;
            super::use_restart_and_restore(copy, "x", 1).await?;
            assert!(keep.remove_checkpoint("seeded").await?);
            Ok(())
        })
    }
}

mod walk_through {
    snippet!("docs/walk-through-tests.md/shop.rs");
}

mod readiness {
    snippet!("docs/readiness.md/postgres.rs");

    #[tokio::test]
    #[ignore = "needs Docker"]
    async fn its_check_holds_at_each_kind_of_start() -> anyhow::Result<()> {
        let db = super::Client::connect().await?.start(postgres()).await?;
        super::use_restart_and_restore(db, "x", 0).await
    }
}

mod testing {
    snippet!("docs/testing.md/fresh_database.rs");

    #[tokio::test]
    #[ignore = "needs Docker"]
    async fn a_copy_of_its_seed_holds_the_schema() -> anyhow::Result<()> {
        super::use_restart_and_restore(fresh_database().await?, "secret", 1).await
    }
}

mod networks {
    snippet!("docs/networks.md/database.rs");

    mod restoring {
        snippet!("docs/networks.md/database_on.rs");

        #[tokio::test]
        #[ignore = "needs Docker"]
        async fn a_live_checkpoint_answers_on_another_network() -> anyhow::Result<()> {
            let keep = Client::connect().await?;
            let (first, second) = (keep.network().await?, keep.network().await?);
            let db = keep.start(super::database().network(&first).alias("db")).await?;
            db.exec(["psql", "-U", "postgres", "-c", "CREATE TABLE kept ()"])
                .await?
                .ensure_success()?;
            db.stop().await?;
            db.start().await?;
            assert_eq!(keep.start(super::app(&first)).await?.wait().await?, Some(0));
            let live = db.checkpoint(db.name().as_str()).await?;
            db.remove().await?;

            // The client is there first, so that its own start gives the server no time.
            let client = keep.start(super::app(&second).command(["sleep", "600"])).await?;
            let copy = database_on(&second, &keep, &live).await?;
            client.exec(["psql", "-c", "TABLE kept"]).await?.ensure_success()?;
            copy.remove().await?;
            keep.remove_checkpoint(&live.name).await?;
            Ok(())
        }
    }

    #[tokio::test]
    #[ignore = "needs Docker"]
    async fn its_app_reaches_its_database() -> Result<()> {
        app_with_database(&Client::connect().await?).await
    }
}
