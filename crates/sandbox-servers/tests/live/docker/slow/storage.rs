//! Where a server's data is, when only the running server can tell.

use anyhow::Result;
use redis::Commands;
use sandbox_core::{ErrorKind, Spec};
use sandbox_servers::{Postgres, Redis};

use crate::support::{Home, SHOP, refused_with, use_up};

#[tokio::test]
#[ignore = "needs Docker"]
async fn a_tmpfs_is_refused_only_for_a_seed_that_has_data_on_it() -> Result<()> {
    let home = Home::on("docker");
    let spec = Spec::new(servers::postgres()?).tmpfs("/fast");
    use_up(Postgres::from(spec.clone()).sql(SHOP).seed(&home).await?.database().await?.url())
        .await?;

    let log_there = spec.clone().env("POSTGRES_INITDB_ARGS", "--waldir=/fast/wal");
    let seed = Postgres::from(log_there).seed(&home).await;
    refused_with(seed, ErrorKind::SeedFailed, &["tmpfs at /fast,", "/fast/wal"]);

    let unsaved = Postgres::from(spec.env("PGDATA", "/fast/data")).sql(SHOP);
    use_up(unsaved.start(&home).await?.url()).await
}

#[tokio::test]
#[ignore = "needs Docker"]
async fn a_redis_that_never_saves_still_gives_a_full_seed() -> Result<()> {
    let home = Home::on("docker");
    let connect = |url: &str| redis::Client::open(url)?.get_connection();
    let fill = async |url: &str| Ok(connect(url)?.set("visits", 41)?);
    let spec = Spec::new(servers::redis()?).tmpfs("/fast");

    let redis = Redis::from(spec.clone().command(["--save", ""])).password("secret");
    let server = redis.seed_with(&home, "1", fill).await?.server().await?;
    assert_eq!(connect(server.url())?.get::<_, Option<i64>>("visits")?, Some(41));

    let relative = Redis::from(spec.command(["--dir", "../fast"]));
    refused_with(
        relative.seed_with(&home, "1", fill).await,
        ErrorKind::SeedFailed,
        &["tmpfs at /fast,"],
    );
    Ok(())
}
