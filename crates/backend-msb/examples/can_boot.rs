//! Says whether the installed msb can boot a microVM here, and if not, what it reported.

use backend_msb::Msb;
use sandbox_backend::{Backend, Result, Timeouts};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    match Msb::open(None, Timeouts::default())?.probe().await {
        Ok(version) => println!("msb {version} can boot"),
        Err(error) => match error.msb_failure() {
            Some(failure) => println!("{}: {}", failure.kind(), failure.advice()),
            None => return Err(error),
        },
    }
    Ok(())
}
