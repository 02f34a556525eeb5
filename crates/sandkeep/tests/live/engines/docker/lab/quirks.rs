//! What engines do in silence, or say in passing.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::sync::atomic::{AtomicU32, Ordering};

use serde_json::json;
use testkit::{Image, Registry};

use crate::engines::proxy;
use crate::support::{SANDKEEP, Sandkeep, docker, stdout_of};

#[test]
#[ignore = "needs Docker"]
fn any_password_reaches_the_registry_from_the_variable() {
    // In plain base64, a run of `~` gives a `+` wherever it starts.
    let (mut keep, registry) = (Sandkeep::on("docker"), Registry::start("user", "pw~~~~~~"));
    let image = registry.push(&Image::busybox(&keep.unique("private:1")).cmd(["echo", "pulled"]));
    keep.images.push(image.clone());
    keep.set("DOCKER_CONFIG", keep.path("absent"));
    keep.fails(&["run", &image], 125, "cannot pull");
    keep.set("DOCKER_AUTH_CONFIG", "{").fails(&["run", &image], 125, "DOCKER_AUTH_CONFIG");

    let auth =
        json!({ "auths": { registry.address().to_string(): { "auth": "dXNlcjpwd35+fn5+fg==" } } });
    assert_eq!(keep.set("DOCKER_AUTH_CONFIG", auth.to_string()).ok(&["run", &image]), "pulled");
}

#[test]
#[ignore = "needs Docker"]
fn a_save_that_lacks_a_layer_replaces_no_file() {
    let mut keep = Sandkeep::isolated("docker");
    proxy::put_before(&mut keep, |request| match request.line.contains("/get") {
        true => request.rewrite(without_its_largest_member),
        false => request.pass(),
    });
    let name = keep.ok("run -d --net none busybox:lab -- sleep 600");
    fs::write(keep.path("old.tar"), "old").unwrap();
    keep.fails(
        &["checkpoint", "create", &name, "-o", "old.tar"],
        1,
        "did not save the whole image",
    );
    assert_eq!(fs::read(keep.path("old.tar")).unwrap(), b"old");
}

fn without_its_largest_member(saved: Vec<u8>) -> Vec<u8> {
    let sizes = tar::Archive::new(&saved[..]).entries().unwrap().map(|it| it.unwrap().size()).max();
    let mut kept = tar::Builder::new(Vec::new());
    for entry in tar::Archive::new(&saved[..]).entries().unwrap().map(Result::unwrap) {
        if Some(entry.size()) != sizes {
            kept.append(&entry.header().clone(), entry).unwrap();
        }
    }
    kept.into_inner().unwrap()
}

#[test]
#[ignore = "needs Docker"]
fn an_image_that_cannot_be_unpacked_is_not_said_to_be_loaded() {
    let keep = Sandkeep::isolated("docker");
    let archive = Image::busybox(&keep.image()).file("/own", keep.image(), 0o644).write();
    let spoil = r#"tar -xf "$0" && for layer in */layer.tar; do printf spoilt | dd of="$layer" bs=1 seek=99999 conv=notrunc; done &&
        tar -cf spoilt.tar -- *.json */layer.tar"#;
    stdout_of(keep.tool("sh").args(["-c", spoil]).arg(archive.path()));
    keep.fails("image load spoilt.tar", 1, "cannot load");
    assert_eq!(docker(&["images", "-q", &keep.image()]), "");
}

#[test]
#[ignore = "needs Docker"]
fn a_limit_that_does_not_cover_swap_is_said() {
    let mut keep = Sandkeep::on("docker");
    let warning = "Your kernel does not support swap limit capabilities or the cgroup is not mounted. Memory limited without swap.";
    proxy::put_before(&mut keep, move |request| {
        match request.line.contains("/containers/create") {
            true => request.rewrite_json(|reply| reply["Warnings"] = json!([warning])),
            false => request.pass(),
        }
    });
    keep.fails("run -m 64M busybox:lab -- true", 0, "cannot limit swap");
}

#[test]
#[ignore = "needs Docker"]
fn ports_that_are_listed_late_are_waited_for() {
    let (mut keep, looks) = (Sandkeep::on("docker"), AtomicU32::new(0));
    proxy::put_before(&mut keep, move |request| {
        let is_inspect =
            request.line.starts_with("GET /containers/") && request.line.contains("/json");
        match is_inspect && looks.fetch_add(1, Ordering::SeqCst) < 5 {
            true => request.rewrite_json(|reply| reply["NetworkSettings"]["Ports"] = json!({})),
            false => request.pass(),
        }
    });
    let started =
        keep.json("run -d -p 80 --ready-port 80 --ready-timeout 30s busybox:lab -- httpd -f");
    let published = docker(&["port", started["name"].as_str().unwrap(), "80"]);
    assert_eq!(published, format!("127.0.0.1:{}", started["ports"][0]["host"]));
}

#[test]
#[ignore = "needs Docker"]
fn hibernation_claims_no_processes_that_a_wake_would_lose() {
    let keep = Sandkeep::on("docker");
    let name = keep.ok(&[
        "run",
        "-d",
        "busybox:lab",
        "--",
        "sh",
        "-c",
        "trap exit TERM; sleep 600 & wait",
    ]);
    let (slept, woken) = (keep.json(&["hibernate", &name]), keep.json(&["wake", &name]));
    assert_eq!(slept["processes_preserved"], woken["processes_preserved"], "{slept} {woken}");
}

#[test]
#[ignore = "needs Docker"]
fn a_socket_that_this_user_may_not_reach_names_the_permission() {
    let mut keep = Sandkeep::on("docker");
    fs::set_permissions(keep.path(""), PermissionsExt::from_mode(0o755)).unwrap();
    fs::create_dir(keep.path("closed")).unwrap();
    fs::set_permissions(keep.path("closed"), PermissionsExt::from_mode(0o700)).unwrap();
    let socket = std::env::var("DOCKER_HOST").unwrap();
    fs::copy(SANDKEEP, keep.path("sandkeep")).unwrap();
    keep.launcher = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "./sandkeep"]
        .map(Into::into)
        .into();
    for host in [format!("unix://{}", keep.file("closed/docker.sock")), socket] {
        keep.set("DOCKER_HOST", host).fails("run busybox:lab", 125, "give this user permission");
    }
}
