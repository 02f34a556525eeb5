//! Postgres is migrated and seeded once. Each test then gets a copy of its own, and may ruin it.

use anyhow::Result;
use sandbox_core::{Checkpoint, Client, Ready, Sandbox, Spec};
use tokio_postgres::NoTls;

const SHOP: &str = include_str!("shop.sql");

/// The first test to get here builds the checkpoint. The others, and later runs, find it.
async fn seeded(keep: &Client) -> Result<Checkpoint> {
    // Your own tests would name an image such as "postgres:17".
    let spec = Spec::new(servers::postgres()?)
        .env("POSTGRES_PASSWORD", "secret")
        .port(5432)
        .ready(Ready::exec(["pg_isready", "-h", "127.0.0.1"]));
    // The SQL is the key, so a change to it builds a new seed.
    let seed = keep.seed(SHOP, spec, async |db| Ok(connect(db).await?.batch_execute(SHOP).await?));
    Ok(seed.await?)
}

async fn fresh_database() -> Result<Sandbox> {
    let keep = Client::connect().await?;
    Ok(keep.restore(&seeded(&keep).await?).await?)
}

async fn connect(db: &Sandbox) -> Result<tokio_postgres::Client> {
    let url = format!("postgres://postgres:secret@{}/postgres", db.address(5432)?);
    let (client, connection) = tokio_postgres::connect(&url, NoTls).await?;
    tokio::spawn(connection);
    Ok(client)
}

async fn count_orders(sql: &tokio_postgres::Client) -> Result<i64> {
    Ok(sql.query_one("SELECT count(*) FROM orders", &[]).await?.get(0))
}

#[tokio::test]
#[ignore = "needs Docker"]
async fn an_order_can_be_placed() -> Result<()> {
    let db = fresh_database().await?;
    let sql = connect(&db).await?;

    let insert = "INSERT INTO orders (customer, cents) VALUES (1, 999) RETURNING id";
    assert_eq!(sql.query_one(insert, &[]).await?.get::<_, i32>(0), 10_001);
    assert_eq!(count_orders(&sql).await?, 10_001);
    Ok(())
}

#[tokio::test]
#[ignore = "needs Docker"]
async fn a_customers_orders_go_with_the_customer() -> Result<()> {
    let db = fresh_database().await?;
    let sql = connect(&db).await?;

    sql.execute("DELETE FROM customers WHERE id = 1", &[]).await?;
    assert_eq!(count_orders(&sql).await?, 9_900);
    Ok(())
}

#[tokio::test]
#[ignore = "needs Docker"]
async fn copies_from_a_pool_do_not_see_each_others_changes() -> Result<()> {
    let keep = Client::connect().await?;
    let pool = keep.pool(&seeded(&keep).await?, 2);
    let (ruined, intact) = tokio::try_join!(pool.take(), pool.take())?;

    connect(&ruined).await?.batch_execute("DROP TABLE orders").await?;
    assert_eq!(count_orders(&connect(&intact).await?).await?, 10_000);
    Ok(())
}
