//! Checkpoints on their way out of the cluster, and into it.

use testkit::{Engine, Image, Way};

use crate::kubernetes::lab;
use crate::registries::{Hub, MB, noise};
use crate::support::Sandkeep;

#[test]
#[ignore = "needs kube-lab"]
fn a_second_checkpoint_of_one_sandbox_moves_only_what_is_new() {
    let (hub, mut keep) = (Hub::start(), Sandkeep::on("kubernetes"));
    hub.admit(&mut keep);
    let insecure = format!("{},{}", hub.host(), lab("SANDKEEP_INSECURE_REGISTRIES"));
    keep.set("SANDKEEP_INSECURE_REGISTRIES", insecure);
    let source = keep.start(&[]);
    let push = |script: &str| {
        keep.shell(&source, script);
        keep.ok(&["checkpoint", "create", &source, "saved"]);
        hub.measure(Way::Up, &keep, &format!("checkpoint push saved {}", hub.reference("db:1"))).1
    };
    assert!(push(&format!("{}; {}; : >/gone", noise("/big", 3), noise("/data/big", 3))) > 6 * MB);
    let sent = push(&format!("{}; rm /gone /own", noise("/data/more", 1)));
    assert!((MB..2 * MB).contains(&sent), "{sent}");
    let look = "ls / /data; sha256sum /big /data/*";
    assert_eq!(keep.shell(&keep.restored("saved"), look), keep.shell(&source, look));
}

#[test]
#[ignore = "needs kube-lab"]
fn a_checkpoint_goes_from_docker_to_the_cluster_and_back() {
    let folder = tempfile::TempDir::with_prefix("").unwrap();
    let _engine = Engine::start(folder.path());
    let (mut laptop, cluster) = (Sandkeep::on("docker"), Sandkeep::on("kubernetes"));
    laptop.set("DOCKER_HOST", Engine::host(folder.path()));
    let reference = format!("{}/{}", lab("SANDKEEP_REGISTRY"), laptop.image());
    let image = Image::busybox("traveller:1").volume("/data").cmd(["sleep", "600"]).write();
    laptop.ok(&["image", "load", image.path().to_str().unwrap()]);

    let mut sandbox = laptop.ok("run -d -e WHO=ada -w /data traveller:1");
    for (from, to, stop) in [(&laptop, &cluster, "docker"), (&cluster, &laptop, "cluster")] {
        from.shell(&sandbox, &format!("echo $WHO {stop} | tee -a /trail >>trail; rm -f /bin/vi"));
        from.ok(&["checkpoint", "create", &sandbox, "saved"]);
        from.ok(&["checkpoint", "push", "saved", &reference]);
        sandbox = to.restored(&format!("{reference} --net default"));
    }
    let look = "cmp /trail /data/trail && cat trail && ! ls /bin/vi 2>/dev/null";
    assert_eq!(laptop.shell(&sandbox, look), "ada docker\nada cluster");
}
