//! Seeds and pools share a host folder, unless a server keeps its data there.

use sandbox_core::{Compare, ErrorKind, Result, Spec};
use testkit::Image;

use crate::docker::docker;
use crate::support::{Home, idle, refused, refused_with, unique};

#[tokio::test]
#[ignore = "needs Docker"]
async fn seeds_and_pools_refuse_a_mount_at_above_or_below_a_volume_of_the_image() -> Result<()> {
    let (home, image) = (Home::on("docker"), unique("data:1"));
    home.load_image(Image::busybox(&image).volume("/var/db").write().path()).await?;
    let folder = home.path("host");
    std::fs::create_dir_all(&folder)?;
    let spec = |guest| {
        let mut config = Spec::new(&image).command(["sleep", "600"]).mount(&folder, guest).build();
        config.iter_mut().for_each(|config| config.init = true);
        Spec::from(config.unwrap())
    };
    for guest in ["/var/db", "/var", "/var/db/wal"] {
        let seeded = home.seed("", spec(guest), async |_| Ok(())).await;
        refused_with(seeded, ErrorKind::MountInUse, &[guest, "no checkpoint holds"]);
    }
    let source = home.start(spec("/var/db")).await?;
    let saved = source.checkpoint("saved").await?;
    source.remove().await?;
    refused(home.pool(&saved, 2).take().await, ErrorKind::MountInUse);
    refused(home.shared_pool(&saved, 2).take().await, ErrorKind::MountInUse);

    let seeded = home.seed("", spec("/results"), async |_| Ok(())).await?;
    let pool = home.pool(&seeded, 0);
    let copies = [home.restore(&seeded).await?, home.restore(&seeded).await?, pool.take().await?];
    for copy in copies {
        copy.write_file(format!("/results/{}", copy.name()), "").await?;
        copy.remove().await?;
    }
    assert_eq!(folder.read_dir()?.count(), 3);
    pool.close().await;
    home.prune(Some(std::time::Duration::ZERO)).await?;
    docker(&["rmi", &image]);
    Ok(())
}

#[tokio::test]
#[ignore = "needs Docker"]
async fn a_copy_takes_over_the_mount_of_a_sandbox_that_was_just_dropped() -> Result<()> {
    let home = Home::on("docker");
    let folder = home.path("host");
    std::fs::create_dir_all(&folder)?;
    let source = home.start(idle().mount(&folder, "/data")).await?;
    let (old, saved) = (source.checkpoint("saved").await?, source.checkpoint("saved").await?);
    refused(source.diff(Compare::with(&old)).await, ErrorKind::ArtifactMissing);
    refused(home.restore(&saved).await, ErrorKind::MountInUse);

    drop(source);
    let (one, other) = tokio::join!(home.restore(&saved), home.restore(&saved));
    let kinds = [&one, &other].map(|copy| copy.as_ref().err().map(|error| error.kind()));
    assert!(kinds.contains(&None) && kinds.contains(&Some(ErrorKind::MountInUse)), "{kinds:?}");
    Ok(())
}
