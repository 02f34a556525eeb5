//! Each limit on input, under a cap on memory and CPU time. Streaming is in the live test `limits`.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path;

use crate::support::{MEMORY_CAP, Ran, Sandkeep, stdout_of};
use crate::without_backends;

fn capped() -> Sandkeep {
    let mut keep = without_backends();
    keep.cap(MEMORY_CAP);
    keep
}

/// A file that does not fit in memory, and takes no room on disk.
fn oversized(path: &Path) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    File::create(path).unwrap().set_len(2 * MEMORY_CAP).unwrap();
}

#[test]
fn explain_keeps_only_the_end_of_its_input() {
    let keep = capped();
    let mut child = keep.spawn("explain --json");
    let mut stdin = child.stdin.take().unwrap();
    stdin.write_all(b"error: sandbox not found: early\n").unwrap();
    io::copy(&mut io::repeat(b'x').take(4 * MEMORY_CAP), &mut stdin).unwrap();
    stdin.write_all(b"\nerror: sandbox already exists: late\n").unwrap();
    drop(stdin);
    assert_eq!(Ran::of(child).json()["kind"], "sandbox-exists");
}

#[test]
fn an_endless_env_file_is_refused() {
    capped().fails("run --env-file /dev/zero alpine", 125, "over the limit");
}

#[test]
fn an_oversized_manifest_is_refused() {
    let keep = capped();
    for manifest in ["manifest.json", "checkpoint.json"] {
        oversized(&keep.path(manifest));
        stdout_of(keep.tool("tar").args(["-cf", "large.tar", manifest]));
        keep.fails("checkpoint import large.tar", 1, "4 MiB");
    }
}

#[test]
fn an_oversized_registry_entry_is_refused() {
    let keep = capped();
    for (file, line) in [
        ("home/sandboxes/large.json", "inspect large"),
        ("home/checkpoints/default/large.json", "restore large"),
        ("rightsize.json", "checkpoint import rightsize.json"),
    ] {
        oversized(&keep.path(file));
        keep.fails(line, 1, "4 MiB");
    }
}

#[test]
fn an_endless_archive_is_refused() {
    capped().fails("checkpoint import /dev/zero", 1, "not a checkpoint's archive");
}
