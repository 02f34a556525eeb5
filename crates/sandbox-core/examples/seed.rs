//! Seeds a sandbox once, and gives each of two users a copy of their own.

use sandbox_core::{Client, Exec, Result, Spec};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let image = std::env::args().nth(1).unwrap_or_else(|| "busybox:lab".to_owned());
    let keep = Client::builder().namespace("example").connect().await?;

    let source =
        keep.start(Spec::new(image).command(["sleep", "600"]).memory("256M").no_network()).await?;
    source.write_file("/notes", "seeded\n").await?;
    let seeded = source.checkpoint("seeded").await?;
    source.remove().await?;

    for user in ["first", "second"] {
        let copy = keep.restore(&seeded).await?;
        copy.exec(Exec::shell("cat >>/notes").input(format!("changed by the {user} user\n")))
            .await?
            .ensure_success()?;
        print!("{}:\n{}", copy.name(), copy.exec(["cat", "/notes"]).await?.stdout_text());
    }
    keep.settle().await;
    keep.remove_checkpoint("seeded").await.map(drop)
}
