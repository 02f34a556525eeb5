//! Drops a future, and shows that its work still runs to the end.

use std::time::Duration;

use sandbox_io::background::{block_on, finish};

fn main() -> sandbox_error::Result<()> {
    block_on(async {
        drop(finish(async {
            tokio::time::sleep(Duration::from_millis(50)).await;
            println!("the work has finished");
            Ok(())
        }));
        println!("the future is dropped");
        Ok(())
    })
}
