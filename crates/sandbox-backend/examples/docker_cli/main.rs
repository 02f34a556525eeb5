//! Runs a command on a backend of one's own. The image is the first argument, or `busybox:lab`.

mod backend;
mod forward;

use sandbox_core::{Client, Result, Spec};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let image = std::env::args().nth(1).unwrap_or("busybox:lab".into());
    let client = Client::builder().custom_backend(backend::DockerCli).connect().await?;
    let sandbox = client.start(Spec::new(image).command(["sleep", "600"])).await?;
    print!("{}", sandbox.exec(["ps"]).await?.ensure_success()?.stdout_text());
    sandbox.remove().await
}
