//! Builds a spec, and shows what a mistake looks like.

use sandbox_spec::{Spec, SpecError};

fn main() -> Result<(), SpecError> {
    let spec = Spec::new("redis:7").memory("256M").port(6379).allow("example.com:443");
    let config = spec.clone().build()?;
    println!(
        "{} listens on {} and may reach {}",
        config.image,
        config.ports[0],
        config.policy.rules()[0]
    );

    if let Err(conflict) = spec.network("shared").build() {
        println!("refused: {conflict}");
    }
    Ok(())
}
