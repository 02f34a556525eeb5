//! The program inside a container that has the engine's socket, as in CI.

use std::process::Command;
use std::{env, fs};

use serde_json::Value;
use testkit::Outside;

use crate::support::{SANDKEEP, Sandkeep, docker, stdout_of};

fn works_from(network: &str, keep: &Sandkeep) {
    let socket = env::var("DOCKER_HOST").unwrap().replace("unix://", "");
    fs::create_dir_all(keep.path("work/site")).unwrap();
    fs::write(keep.path("work/site/index.html"), "served").unwrap();
    let job = keep.unique("job");
    // The program needs this machine's C library.
    docker(&format!(
        "run -d --name {job} --network {network} -v {socket}:/var/run/docker.sock -v {}:/job \
         -v {SANDKEEP}:/bin/sandkeep:ro -v /lib:/lib:ro -v /lib64:/lib64:ro -w /job busybox:lab sleep 600",
        keep.file("work")
    ));
    let inside = |line: &str| {
        let mut command = Command::new("docker");
        command.args(["exec", &job]).args(line.split(' '));
        command
    };
    let run = "sandkeep --json run -d -p 80 --ready-port 80 -v site:/site busybox:lab -- httpd -f -h /site";
    let started: Value = serde_json::from_str(&stdout_of(&mut inside(run))).unwrap();
    let (address, port) =
        (started["ports"][0]["address"].as_str().unwrap(), &started["ports"][0]["host"]);
    assert_eq!(stdout_of(&mut inside(&format!("wget -qO- http://{address}:{port}/"))), "served");

    let fetch = |mut busybox: Command, host: &str| {
        busybox.args(["wget", "-qO-", &format!("http://{host}:{port}/")]).output().unwrap().stdout
    };
    assert_eq!(fetch(Command::new("busybox"), "127.0.0.1"), b"served");
    assert_eq!(fetch(Outside::command("busybox"), "203.0.113.1"), b"");

    let unshared = inside("sandkeep run -v /tmp:/x busybox:lab").output().unwrap();
    assert!(
        String::from_utf8_lossy(&unshared.stderr).contains("only in the container"),
        "{unshared:?}"
    );
    stdout_of(&mut inside(&format!("sandkeep rm {}", started["name"].as_str().unwrap())));
    docker(&["rm", "-f", &job]);
}

#[test]
#[ignore = "needs Docker"]
fn ports_and_mounts_work_from_the_default_network() {
    works_from("bridge", &Sandkeep::on("docker"));
}

#[test]
#[ignore = "needs Docker"]
fn ports_and_mounts_work_from_a_network_of_the_jobs_own() {
    let keep = Sandkeep::on("docker");
    let network = keep.unique("network");
    docker(&["network", "create", &network]);
    works_from(&network, &keep);
    docker(&["network", "rm", &network]);
}
