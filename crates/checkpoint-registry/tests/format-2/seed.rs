//! The command line makes no seeds, so `record.sh` takes this program, built on the release's libraries.

use sandbox_core::{Client, Result, Spec};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let keep = Client::connect().await?;
    let spec = Spec::new("busybox:lab").command(["sleep", "3600"]).init().no_network();
    keep.seed("rows", spec, async |sandbox| Ok(sandbox.write_file("/rows", "1\n").await?)).await?;
    keep.settle().await;
    Ok(())
}
