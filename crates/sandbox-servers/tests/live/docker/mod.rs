//! The tests that need Docker.

mod scenarios;
mod slow {
    mod blocking;
    mod dumps;
    mod migrations;
    mod migrators;
    mod processes;
    mod redis;
    mod storage;
}

use anyhow::Result;

use crate::support::{Home, SHOP, ask, clones, connect, eventually, postgres, use_up};

#[tokio::test]
#[ignore = "needs Docker"]
async fn each_test_gets_a_database_or_a_server_that_no_other_has_used() -> Result<()> {
    let home = Home::on("docker");
    let seed = postgres().sql(SHOP).seed(&home).await?.spares(3);
    let (first, second) = tokio::try_join!(seed.database(), seed.database())?;
    assert_eq!((first.address(), home.names().await.len()), (second.address(), 1));
    use_up(first.url()).await?;
    use_up(second.url()).await?;

    // A connection that is still open does not keep a database from going.
    let (name, open) = (second.name().to_owned(), connect(second.url()).await?);
    drop(second);
    eventually("it is dropped", async || !clones(&first).await.contains(&name)).await;
    assert!(open.batch_execute("SELECT 1").await.is_err());

    eventually("three spares wait", async || {
        seed.database().await.unwrap().remove().await.unwrap();
        clones(&first).await.len() == 4
    })
    .await;
    let before = clones(&first).await;
    let third = seed.database().await?;
    assert!(before.iter().any(|name| name == third.name()), "it was not a spare");
    use_up(third.url()).await?;

    let server = seed.server().await?;
    assert_ne!(server.address(), first.address());
    use_up(server.url()).await?;
    server.sandbox().stop().await?;
    server.sandbox().start().await?;
    assert_eq!(ask(server.url(), "SELECT count(*) FROM items").await?, "0");
    Ok(())
}
