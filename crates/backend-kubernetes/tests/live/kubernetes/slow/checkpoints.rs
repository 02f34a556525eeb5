//! Checkpoints that are read from inside the guest, and what is built on them.

use std::sync::Arc;
use std::time::Duration;

use image_layers::ImageConfig;
use oci_registry::{Blob, Packed, Repository, Settings, media_type};
use sandbox_contract::support::{
    Home, after, eventually, idle, read, refused, refused_with, serving, sh,
};
use sandbox_core::{Capture, ErrorKind, Mechanism, Outcome, Sandbox, State};
use testkit::Image;

use crate::support::{exists, home, home_with, pod, pod_name};

#[tokio::test]
#[ignore = "needs kube-lab"]
async fn the_files_are_of_one_moment_and_the_guest_runs_on() {
    let home = home();
    // `a` is read long before `z`, and is never behind it.
    let writer = "head -c 20000000 /dev/zero >/m; (while :; do echo >>/a; echo >>/z; done) &
        sleep 777 & kill -STOP $!; touch /begun";
    let source = home.start(after(writer)).await.unwrap();
    sh(&source, "until [ -e /begun ] && [ -s /z ]; do sleep 0.1; done").await;
    let checkpoint = source.checkpoint("moment").await.unwrap();
    let size = sh(&source, "wc -c </z").await;
    eventually("it ran on", async || sh(&source, "wc -c </z").await != size).await;
    assert_eq!(
        sh(&source, "ps -o stat,args | awk '/^T/ { print $2, $3 }'").await.lines().count(),
        1
    );
    drop(source);

    let mut idling = checkpoint.clone();
    idling.workload.argv = sandbox_core::spec::Argv::new(["sleep", "600"]).unwrap();
    let copy = home.restore(&idling).await.unwrap();
    let lead = sh(&copy, "echo $(($(wc -c </a) - $(wc -c </z)))").await;
    assert!(["0", "1"].contains(&&*lead), "{lead}");
}

#[tokio::test]
#[ignore = "needs kube-lab"]
async fn deletions_and_changes_that_keep_a_files_time_come_back() {
    let home = home();
    let image = Image::busybox("changes:1").cmd(["sleep", "600"]);
    let files = ["gone", "edited", "to-folder", "to-file/old", "renewed/old", "a/f", "b/f", "kept"];
    let image = files.iter().fold(image, |image, it| image.file(&format!("/t/{it}"), it, 0o644));
    let source = home.start(home.load(image).await).await.unwrap();
    let change = "cd /t; rm -r gone to-folder to-file renewed; mkdir to-folder renewed; : >to-file
        echo new >renewed/new; cp -p edited /tmp; printf EDITED >edited; touch -r /tmp/edited edited
        mv a c; mv b a; mv c b; mknod device c 1 3; head -c 1000000 /dev/urandom >big";
    let show = "cd /t; find . -exec stat -c '%n %F %a %t:%T' {} + | sort; cat edited a/f b/f kept";
    let before = sh(&source, &format!("{change}; {show}")).await;
    let copy = home.restore(&source.checkpoint("changed").await.unwrap()).await.unwrap();
    assert_eq!(sh(&copy, show).await, before);

    let layers = layers_of(&home, &copy).await;
    assert!(layers.len() == 2 && layers[1].size < 1_100_000, "{layers:?}");
}

#[tokio::test]
#[ignore = "needs kube-lab"]
async fn a_checkpoint_that_would_be_partial_is_refused() {
    let home = home();
    let source = home.start(idle().drop_capability("DAC_OVERRIDE")).await.unwrap();
    refused(source.checkpoint_with(Capture::full()).await, ErrorKind::Unsupported);
    for (make, kind, reason) in [
        ("echo x >/tmp/it; chmod 0 /tmp/it", ErrorKind::CommandFailed, "/tmp/it"),
        ("mkdir /tmp/it; : >/tmp/it/f; chmod 0 /tmp/it", ErrorKind::CommandFailed, "/tmp/it"),
        ("mkdir /tmp/it; : >/tmp/it/.wh.f", ErrorKind::Unsupported, ".wh.f"),
    ] {
        sh(&source, make).await;
        refused_with(source.checkpoint("partial").await, kind, &[reason]);
        let undo = "chmod 700 /tmp/it; rm -r /tmp/it; ps -o stat | grep -c T; true";
        // Only the heading.
        assert_eq!(sh(&source, undo).await, "1");
    }
    let image = Image::busybox("no-find:1").without("find").cmd(["sleep", "600"]);
    let lacking = home.start(home.load(image).await).await.unwrap();
    refused_with(lacking.checkpoint("partial").await, ErrorKind::MissingTool, &["find: not found"]);
    assert!(home.checkpoints().await.unwrap().items.is_empty());
    drop((source, lacking));
    home.finish().await;
}

#[tokio::test]
#[ignore = "needs kube-lab"]
async fn without_a_registry_a_sandbox_runs_and_is_not_saved() {
    let home = home_with(None, |settings| settings.registry = None);
    let image = format!("{}/busybox:lab", std::env::var("SANDKEEP_REGISTRY").unwrap());
    let spec = sandbox_core::Spec::new(image).command(["sleep", "600"]);
    let sandbox = home.start(spec).await.unwrap();
    refused_with(
        sandbox.checkpoint("nowhere").await,
        ErrorKind::Unsupported,
        &["SANDKEEP_REGISTRY"],
    );
    refused_with(sandbox.hibernate().await, ErrorKind::Unsupported, &["SANDKEEP_REGISTRY"]);
    assert_eq!(sandbox.inspect().await.unwrap().state, State::Running);
}

#[tokio::test]
#[ignore = "needs kube-lab"]
async fn a_hibernating_sandbox_has_no_pod() {
    let home = home();
    let sandbox = home.start(serving()).await.unwrap();
    let name = pod_name(&home, &sandbox);
    for round in ["first", "second"] {
        sh(&sandbox, &format!("rm -f /stopped; echo {round} >>/rounds")).await;
        assert_eq!(sandbox.hibernate().await.unwrap().mechanism, Mechanism::Checkpoint);
        assert!(!exists(&name));
        refused_with(sandbox.exec(["true"]).await, ErrorKind::NotRunning, &["hibernating"]);
        assert_eq!(sandbox.wake().await.unwrap().outcome, Outcome::ColdBooted);
        assert_eq!(read(&sandbox, "/stopped").await, "cleanly\n");
    }
    assert_eq!(read(&sandbox, "/rounds").await, "first\nsecond\n");
    drop(sandbox);
    home.finish().await;
}

#[tokio::test]
#[ignore = "needs kube-lab"]
async fn a_seed_fills_a_pool() {
    let home = home();
    let seed = home.seeded(idle()).await.unwrap();
    assert_eq!(home.seeded(idle()).await.unwrap().artifact.id, seed.artifact.id);
    let pool = home.pool(&seed, 1);
    for _ in 0..2 {
        let sandbox = pool.take().await.unwrap();
        assert_eq!(sh(&sandbox, "cat /data; echo used >/data").await, "seeded");
    }
}

#[tokio::test]
#[ignore = "needs kube-lab"]
async fn a_shared_pool_outwaits_a_lease_and_then_ends_by_itself() {
    let home = home();
    let seed = home.seeded(idle().port(80)).await.unwrap();
    let pool = home.shared_pool(&seed, 2).idle_timeout(Duration::from_secs(75));
    pool.warm().await.unwrap();
    let waiting = home.list().await.unwrap().items;
    let names: Vec<_> = waiting.iter().map(|it| it.name.clone()).collect();
    assert_eq!(names.len(), 2);

    // What is tested is a span of time: longer than a lease that nobody renews.
    tokio::time::sleep(kubernetes_api::guest::LEASE + Duration::from_secs(5)).await;
    let taken = home.shared_pool(&seed, 0).take().await.unwrap();
    assert!(names.contains(taken.name()));
    std::net::TcpStream::connect(taken.address(80).unwrap()).unwrap();

    let left = names.iter().find(|name| *name != taken.name()).unwrap();
    let left = home.get(left).await.unwrap();
    assert_eq!(left.wait().await.unwrap_err().kind(), ErrorKind::NotRunning);
    assert_eq!(home.prune(None).await.unwrap().sandboxes, [left.name().clone()]);
    assert_eq!(sh(&taken, "echo here").await, "here");
}

#[tokio::test]
#[ignore = "needs kube-lab"]
async fn a_deep_image_is_flattened() {
    let home = home();
    let loaded = home.load(Image::busybox("deep:1").cmd(["sleep", "600"])).await;
    let name = loaded.clone().build().unwrap().image;
    let place = format!("{}/{name}", std::env::var("SANDKEEP_REGISTRY").unwrap()).parse().unwrap();
    let repository = Repository::open(&place, &Settings::from_env()).await.unwrap();
    let image = repository.image(None).await.unwrap();
    let (mut config, mut layers) = (ImageConfig::decode(&image.config).unwrap(), image.layers);
    let scratch = tempfile::tempdir().unwrap();
    let empty = |to: &mut dyn std::io::Write| to.write_all(&[0; 1024]);
    let empty = Packed::new(media_type::LAYER_GZIP, scratch.path(), empty).unwrap();
    repository.upload(&empty.blob, &empty.part, Arc::new(|_| {})).await.unwrap();
    while layers.len() < 100 {
        config.add_layer(&empty.diff_id, "nothing");
        layers.push(empty.blob.clone());
    }
    repository.put(media_type::CONFIG, config.encode(), &layers).await.unwrap();

    let source = home.start(loaded).await.unwrap();
    let look = "find /bin /etc/passwd /new ! -type d -exec stat -c '%N %a %h' {} + | sort";
    let before = sh(&source, &format!("rm /bin/vi; echo new >/new; {look}")).await;
    let copy = home.restore(&source.checkpoint("flat").await.unwrap()).await.unwrap();
    assert_eq!(sh(&copy, look).await, before);
    assert_eq!(layers_of(&home, &copy).await.len(), 1);
}

async fn layers_of(home: &Home, sandbox: &Sandbox) -> Vec<Blob> {
    let image = pod(home, sandbox)["spec"]["containers"][0]["image"].as_str().unwrap().parse();
    let repository = Repository::open(&image.unwrap(), &Settings::from_env()).await.unwrap();
    repository.image(None).await.unwrap().layers
}
