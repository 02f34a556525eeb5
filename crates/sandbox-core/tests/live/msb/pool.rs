//! One journey on msb, with three boots.

mod slow {
    use std::time::Duration;

    use sandbox_core::{ErrorKind, Result};

    use crate::support::{Home, eventually, read, serving};

    #[tokio::test]
    #[ignore = "needs msb with KVM"]
    async fn a_seed_is_built_once_and_pooled() -> Result<()> {
        let home = Home::on("msb");
        let seeded = home.seeded(serving()).await?;
        let again = home.seed("", serving(), async |_| Err("it was built twice".into())).await?;
        assert_eq!(again.artifact, seeded.artifact);

        let shared = home.shared_pool(&seeded, 1).idle_timeout(Duration::from_secs(1));
        shared.warm().await?;
        let idle = home.get(home.names().await.remove(0)).await?;
        eventually("the idle one has gone", async || match idle.inspect().await {
            Ok(info) => info.state == sandbox_core::State::Missing,
            Err(error) => error.kind() == ErrorKind::NotFound,
        })
        .await;

        let copy = home.pool(&seeded, 0).take().await?;
        assert_eq!(read(&copy, "/data").await, "seeded");
        assert_eq!(read(&copy, "/stopped").await, "cleanly\n");
        let report = copy.report().await;
        assert!(report.contains("state: running") && report.contains("| serving"), "{report}");
        copy.remove().await
    }
}
