//! Journeys that both backends make.

use std::fs;

use testkit::{Image, Outside, Registry};

use crate::support::{Sandkeep, wait_for};

/// Three boots.
pub(crate) fn a_closed_sandbox_comes_back_closed(keep: &Sandkeep, backend: &str) {
    let (name, control, outside) =
        (keep.unique("closed"), keep.unique("control"), Outside::listen("WORLD"));
    let dial = format!(
        "sh -c 'sleep 1 | nc -w 5 {} {}'",
        outside.address().ip(),
        outside.address().port()
    );
    fs::write(keep.path("seed"), "copied\n").unwrap();
    let run = format!(
        "run -d --name {name} -m 256M --net none -e WHO=me --copy seed:/data/ busybox:lab -- sh -c 'echo up; sleep 3600'"
    );
    assert_eq!(keep.ok(&run), name);

    assert_eq!(keep.ok(&format!("exec {name} -- echo hi")), "hi");
    assert_eq!(
        keep.feed(&format!("exec -i {name} -- sh -c 'cat >>/data/seed; exit 7'"), "piped\n").code,
        7
    );
    keep.fails(&format!("exec --timeout 1s {name} -- sleep 600"), 124, "timed out and was killed");
    assert_eq!(keep.json(&format!("checkpoint create {name} seeded"))["backend"], backend);
    keep.ok(&format!("rm {name}"));

    let restored = keep.json(&format!("restore --name {name}"));
    assert_eq!(
        [&restored["name"], &restored["outcome"], &restored["state"]],
        [&*name, "cold-booted", "running"]
    );
    wait_for("the workload's line", || keep.ok(&format!("logs {name}")) == "up");
    assert_eq!(keep.ok(&format!("exec {name} -- sh -c 'echo $WHO'")), "me");
    keep.ok(&format!("cp {name}:/data out"));
    assert_eq!(fs::read_to_string(keep.path("out/seed")).unwrap(), "copied\npiped\n");
    assert_eq!((keep.run(&format!("exec {name} -- {dial}")).code, outside.connections()), (1, 0));
    keep.ok(&format!("rm {name}"));

    // Only this shows that the same dial can succeed.
    keep.ok(&format!("restore seeded --name {control} --net default"));
    assert_eq!(keep.ok(&format!("exec {control} -- {dial}")), "WORLD");
    assert_eq!(keep.json("ls")[0]["name"], control);
    assert_eq!(keep.json("checkpoint ls")[0]["name"], "seeded");
}

/// Three boots.
pub(crate) fn pulls_by_policy_with_the_users_credentials(keep: &mut Sandkeep, registry: &Registry) {
    let tag = keep.unique("pulled:1");
    let release = |number| {
        registry.push(&Image::busybox(&tag).cmd([
            "sh",
            "-c",
            &format!("echo release {number}; exit 3"),
        ]))
    };
    let image = release(1);
    let config = keep.path("docker");
    fs::create_dir(&config).unwrap();
    keep.set("DOCKER_CONFIG", &config);
    keep.fails(&format!("run --pull never {image}"), 125, "has no image");
    keep.fails(&format!("run {image}"), 125, "cannot pull");

    // The pair is user:secret.
    fs::write(
        config.join("config.json"),
        format!(r#"{{"auths": {{"{}": {{"auth": "dXNlcjpzZWNyZXQ="}}}}}}"#, registry.address()),
    )
    .unwrap();
    let run = |flags: &str| {
        let ran = keep.run(&format!("run -m 256M {flags} {image}"));
        assert_eq!(ran.code, 3, "{ran:?}");
        (ran.stdout, ran.stderr.contains("pulling"))
    };
    assert_eq!(run(""), ("release 1\n".to_owned(), true));
    release(2);
    assert_eq!(run(""), ("release 1\n".to_owned(), false));
    assert_eq!(run("--pull always"), ("release 2\n".to_owned(), true));
    assert_eq!(keep.ok("ls -q"), "");
}
