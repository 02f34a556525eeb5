//! Disk checkpoints.

use std::fs;

use futures_util::future::try_join_all;
use sandbox_core::{ErrorKind, Outcome, Ready, RestoreOptions};
use testkit::Image;

use crate::support::{Home, http_get, refused, sh};

const SEED: &str = "rm /data/from-image; head -c 300000 /dev/urandom >/data/table; echo seeded >/data/page
    mkdir -m 2750 /data/own; ln /data/table /data/own/hard; ln -s ../table /data/own/soft; chown -R 70:71 /data/own; chmod 711 /data";
const SHOW: &str = "cd /data; ls; sha256sum table; stat -c '%n %u:%g %a %h %N' . own/hard own/soft | grep -v '^\\. '; stat -c '%a %u' . own
    echo $WHO $PWD; cat /host/file; grep -c ' /scratch ' /proc/mounts";

/// A checkpoint holds its volumes and spec, and each copy is its own. Two boots, and one for each copy.
pub async fn copies_are_whole_and_independent(home: &Home, copies: usize) {
    let host = home.scratch("host");
    fs::create_dir(&host).unwrap();
    fs::write(host.join("file"), "mounted\n").unwrap();
    let image =
        Image::busybox("contract-volume:1").volume("/data").file("/data/from-image", "x", 0o644);
    let spec = home.load(image.cmd(["httpd", "-f", "-p", "80", "-h", "/data"])).await;
    let is_remote = home.is_remote().await;
    let spec = if is_remote { spec.copy(&host, "/host") } else { spec.mount(&host, "/host") };
    let spec = spec.env("WHO", "source").tmpfs("/scratch").port(80);
    let source = home.start(spec.ready(Ready::shell("netstat -ltn | grep -q :80"))).await.unwrap();

    // No `sync` comes between the writes and the checkpoint.
    let seeded = sh(&source, &format!("{SEED}; {SHOW}")).await;
    let checkpoint = source.checkpoint("seeded").await.unwrap();
    sh(&source, "echo later >/data/page").await;
    assert_eq!(http_get(source.address(80).unwrap(), "/page"), "later");

    if !is_remote {
        fs::rename(&host, host.with_extension("moved")).unwrap();
        refused(source.checkpoint("seeded").await, ErrorKind::HostResourceMissing);
        refused(home.restore(&checkpoint).await, ErrorKind::HostResourceMissing);
        fs::rename(host.with_extension("moved"), &host).unwrap();
    }
    source.remove().await.unwrap();

    let sharing = RestoreOptions::default().share_mounts();
    let copies = (0..copies).map(|_| home.restore_with(&checkpoint, &sharing));
    let mut copies = try_join_all(copies).await.unwrap();
    let changed = copies.remove(0);
    sh(&changed, "echo changed >/data/page").await;
    for copy in copies {
        assert_eq!(
            (copy.outcome(), sh(&copy, SHOW).await),
            (Some(Outcome::ColdBooted), seeded.clone())
        );
        assert_eq!(http_get(copy.address(80).unwrap(), "/page"), "seeded");
    }

    // The copy replaces the checkpoint that it came from, which then has no user left.
    let replacement = changed.checkpoint("seeded").await.unwrap();
    changed.remove().await.unwrap();
    home.settle().await;
    assert_eq!(home.home().join("artifacts").read_dir().unwrap().count(), 1);
    let mistaken = RestoreOptions::default().port("eighty").name("fine");
    assert!(
        refused(home.restore_with(&replacement, &mistaken).await, ErrorKind::Invalid)
            .contains("eighty")
    );
    let options = RestoreOptions::default().env("WHO", "copy");
    let last = home.restore_with(&replacement, &options).await.unwrap();
    assert_eq!(sh(&last, SHOW).await, seeded.replace("source", "copy"));
    assert_eq!(http_get(last.address(80).unwrap(), "/page"), "changed");
}
