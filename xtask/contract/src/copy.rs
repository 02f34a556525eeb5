//! Copies. Each clause takes a running sandbox that has a tmpfs at `/scratch`.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use sandbox_core::{ErrorKind, Sandbox};
use tokio::io::AsyncWriteExt;

use crate::support::{eventually, noise, refused, sh};

/// Copies follow `cp -R`.
pub async fn moves_folders_both_ways(sandbox: &Sandbox) {
    let host = tempfile::tempdir().unwrap();
    let (tree, long) = (host.path().join("-a tree"), "é".repeat(70));
    fs::create_dir_all(tree.join("empty")).unwrap();
    fs::write(tree.join(&long), noise(300_000)).unwrap();
    fs::write(tree.join("run.sh"), "echo ran").unwrap();
    fs::set_permissions(tree.join("run.sh"), Permissions::from_mode(0o750)).unwrap();
    symlink("run.sh", tree.join("link")).unwrap();

    sandbox.copy_in(&tree, "/new/deep/renamed").await.unwrap();
    sandbox.copy_in(&tree, "/new/deep").await.unwrap();
    assert_eq!(
        sh(sandbox, "cd /new/deep; stat -c '%a %u' renamed/run.sh; sh ./-a\\ tree/link").await,
        "750 0\nran"
    );

    sandbox.copy_out("/new/deep/-a tree", host.path().join("back")).await.unwrap();
    sandbox.copy_out("/new/deep/renamed/.", host.path().join("back")).await.unwrap();
    let back = host.path().join("back");
    assert_eq!(back.read_dir().unwrap().count(), 4);
    assert!(fs::read(back.join(long)).unwrap() == noise(300_000));
    assert_eq!(back.join("run.sh").metadata().unwrap().permissions().mode() & 0o777, 0o750);
    assert_eq!(back.join("link").read_link().unwrap(), Path::new("run.sh"));

    sh(sandbox, "cd /new/deep/renamed; chown 7:8 run.sh; chmod 600 run.sh; : >run.sh").await;
    sandbox.copy_in(tree.join("."), "/new/deep/renamed/").await.unwrap();
    sandbox.copy_in_as(&tree, "/new/owned", "nobody").await.unwrap();
    assert_eq!(
        sh(sandbox, "cd /new; stat -c '%a %u %s' deep/renamed/run.sh owned/run.sh").await,
        "600 7 8\n750 65534 8"
    );

    refused(sandbox.copy_out("/absent", host.path()).await, ErrorKind::NotFound);
    refused(sandbox.copy_in(host.path().join("absent"), "/x").await, ErrorKind::Io);
    refused(sandbox.write_file("/new", "x").await, ErrorKind::Invalid);
}

/// Copies reach a tmpfs, and one that is dropped leaves the old file.
pub async fn reaches_guest_memory(sandbox: &Sandbox) {
    sh(sandbox, "ln -s /scratch /via-link").await;
    for (written, seen) in
        [("/scratch/a", "/scratch/a"), ("/via-link/b", "/scratch/b"), ("/dev/shm/c", "/dev/shm/c")]
    {
        sandbox.write_file(written, noise(1000)).await.unwrap();
        assert_eq!(sandbox.exec(["cat", seen]).await.unwrap().stdout, noise(1000), "{written}");
    }
    assert_eq!(sandbox.read_file("/via-link/a").await.unwrap(), noise(1000));
    let full =
        refused(sandbox.write_file("/scratch/big", noise(2 << 20)).await, ErrorKind::CommandFailed);
    assert!(full.contains("No space"), "{full}");

    // A copy that is dropped halfway leaves the old file, and no staging folder.
    let mut header = tar::Header::new_gnu();
    header.set_path("a").unwrap();
    header.set_mode(0o644);
    header.set_mtime(0);
    header.set_size(1 << 30);
    header.set_cksum();
    let (mut near, far) = tokio::io::duplex(1 << 20);
    near.write_all(&[header.as_bytes(), &noise(600_000)[..]].concat()).await.unwrap();
    let files = async || sh(sandbox, "find /scratch -name a").await.lines().count();
    tokio::select! {
        ended = sandbox.copy_in_tar(far, "/scratch") => panic!("{ended:?}"),
        () = eventually("it began", async || files().await == 2) => {}
    }
    eventually("it cleaned up", async || sh(sandbox, "ls -A /scratch").await == "a\nb").await;
    assert_eq!(sandbox.read_file("/scratch/a").await.unwrap(), noise(1000));
}
