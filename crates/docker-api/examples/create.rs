//! Makes a container from a spec with nothing but curl, and reads the engine's refusal of a second.

use std::error::Error;
use std::process::Command;

use docker_api::errors::classify;
use docker_api::settings;
use docker_api::spec::Spec;
use serde_json::Value;

fn engine(method: &str, path: &str, body: &str) -> Result<Value, Box<dyn Error>> {
    let host = std::env::var("DOCKER_HOST").unwrap_or("unix:///var/run/docker.sock".into());
    let mut curl = Command::new("curl");
    curl.args(["--silent", "--noproxy", "*", "--unix-socket", host.trim_start_matches("unix://")]);
    curl.args(["-X", method, "-H", "Content-Type: application/json", "--data-raw", body]);
    let reply = curl.arg(format!("http://docker{path}")).output()?.stdout;
    Ok(serde_json::from_slice(&reply).unwrap_or_default())
}

fn main() -> Result<(), Box<dyn Error>> {
    let image = std::env::args().nth(1).unwrap_or("busybox:lab".into());
    let config = Spec::new(image).command(["true"]).memory("64M").no_network().build()?;
    settings::check(&config)?;
    let body = settings::container(&config, &config.resolve_argv(&[], &[])?)?.to_string();

    let create = format!("/containers/create?name=example-{}", std::process::id());
    let first = engine("POST", &create, &body)?;
    let id = first["Id"].as_str().ok_or_else(|| format!("no container was made: {first}"))?;
    let second = classify(engine("POST", &create, &body)?["message"].as_str().unwrap_or_default());
    println!("made {id:.12}; a second of that name is refused as {:?}", second.cause);
    engine("DELETE", &format!("/containers/{id}"), "").map(drop)
}
