//! Asks the engine about an image, with no client. The image is the first argument, or `busybox:lab`.

use backend_docker::Docker;
use sandbox_backend::{Backend, Result, Timeouts};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let image = std::env::args().nth(1).unwrap_or("busybox:lab".into());
    let docker = Docker::open(None, Timeouts::default())?;
    println!("Docker {} at {}", docker.probe().await?, docker.location().endpoint);
    match docker.image(&image.parse()?).await? {
        Some(found) => println!("{image} runs {:?}", [found.entrypoint, found.command].concat()),
        None => println!("it has no image {image}"),
    }
    Ok(())
}
