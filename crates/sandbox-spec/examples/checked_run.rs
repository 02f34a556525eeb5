//! Checks a user's options before `docker run` sees them: `checked_run IMAGE MEMORY PORT`.

use std::error::Error;
use std::process::Command;

use sandbox_spec::Spec;

fn main() -> Result<(), Box<dyn Error>> {
    let argument = |at, default: &str| std::env::args().nth(at).unwrap_or(default.into());
    let spec =
        Spec::new(argument(1, "busybox:lab")).memory(argument(2, "0.25G")).port(argument(3, "80"));
    let config = spec.build()?;

    let mut run = Command::new("docker");
    run.args(["run", "--rm"]);
    run.args(config.limits.memory.map(|size| format!("--memory={}", size.bytes())));
    // Each port now names its address, so `80` is on loopback, where Docker alone would open it to all.
    run.args(config.ports.iter().map(|port| format!("--publish={port}")));
    run.args([config.image.as_str(), "true"]);
    println!("{run:?}");
    if run.status()?.success() { Ok(()) } else { Err("the container failed".into()) }
}
