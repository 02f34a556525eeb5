//! Lists the layers of an image. Given none, it starts a `docker-registry` that holds one.

use docker_logins::Login;
use oci_registry::{Repository, Settings};
use sandbox_error::Result;
use sandbox_io::background::block_on;

fn main() -> Result<()> {
    if let Some(image) = std::env::args().nth(1) {
        return block_on(list(&image, Settings::from_env()));
    }
    let registry = testkit::Registry::start("ada", "secret");
    let host = registry.address().to_string();
    let login = Login::Password("ada".into(), "secret".into());
    let settings = Settings::default().insecure(&host).login(&host, login);
    block_on(list(&registry.push(&testkit::Image::busybox("example:1")), settings))
}

async fn list(image: &str, settings: Settings) -> Result<()> {
    let repository = Repository::open(&image.parse()?, &settings).await?;
    for layer in repository.image(None).await?.layers {
        println!("{} {} bytes", layer.digest, layer.size);
    }
    Ok(())
}
