//! Prints the calls that boot, save and restore a closed sandbox.

use std::path::Path;

use msb_cmd::{Boot, snapshot};
use sandbox_spec::Spec;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let config = Spec::new("alpine").port("8080:80").allow("10.1.2.3:5432").build()?;
    let name = "web".parse()?;
    println!("{}", Boot::new(&name, &config).create()?);
    println!("{}", snapshot::create(&name, Path::new("/snapshots"), &"seeded".parse()?, false)?);
    println!(
        "{}",
        Boot::new(&"copy".parse()?, &config).restore(Path::new("/snapshots/seeded/snap_1"))?
    );
    Ok(())
}
