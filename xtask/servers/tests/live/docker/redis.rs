//! Redis, from plain `#[test]`s with the blocking API.

use anyhow::Result;
use redis::Commands;
use sandbox_core::blocking::{Client, Sandbox};
use sandbox_core::{Ready, Spec};

fn spec() -> Result<Spec> {
    // Your own tests would name an image such as "redis:7".
    Ok(Spec::new(servers::redis()?).port(6379).ready(Ready::log("Ready to accept connections")))
}

fn connect(server: &Sandbox) -> Result<redis::Connection> {
    Ok(redis::Client::open(format!("redis://{}", server.address(6379)?))?.get_connection()?)
}

#[test]
#[ignore = "needs Docker"]
fn a_counter_starts_at_zero() -> Result<()> {
    let server = Client::connect()?.start(spec()?)?;

    assert_eq!(connect(&server)?.incr::<_, _, i64>("visits", 1)?, 1);
    Ok(())
}

/// Redis holds its data in memory. It is in the seed because a seed stops its server first.
#[test]
#[ignore = "needs Docker"]
fn each_copy_starts_with_the_seeded_queue() -> Result<()> {
    let keep = Client::connect()?;
    let jobs = ["resize", "upload"];
    let seeded =
        keep.seed(jobs.join(","), spec()?, |server| Ok(connect(server)?.rpush("jobs", &jobs)?))?;

    for _ in 0..2 {
        let server = keep.restore(&seeded)?;
        assert_eq!(connect(&server)?.lpop::<_, String>("jobs", None)?, "resize");
    }
    Ok(())
}
