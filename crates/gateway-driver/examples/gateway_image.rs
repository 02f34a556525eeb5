//! Prints the image that a gateway would run, which `SANDKEEP_GATEWAY_IMAGE` can replace.

fn main() -> sandbox_backend::Result<()> {
    println!("{}", gateway_driver::image_name()?);
    Ok(())
}
