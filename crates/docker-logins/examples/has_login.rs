//! Says whether you are logged in to an image's registry. It contacts no registry.

use sandbox_io::background::block_on;

fn main() -> sandbox_error::Result<()> {
    let image = std::env::args().nth(1).unwrap_or("localhost:5000/app".into()).parse()?;
    let login = block_on(docker_logins::for_image(&image))?;
    let state = if login.is_some() { "logged in" } else { "not logged in" };
    println!("{}: {state}", docker_logins::server_of(&image));
    Ok(())
}
