//! Awkward trees from a seed, and listings to compare them by.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt, lchown, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use fastrand::Rng;

use crate::support::stdout_of;

const FOLDERS: [&[u8]; 4] = [b"sub", b"-r f", b"..d", b"\xfe[a]"];
const FILES: [&[u8]; 8] =
    [b"a", b".b", b"--help", b"*", b"l\nf\n", b"\xff'\"$x", b"b\\n", &[b'n'; 150]];

/// Fills `folder`. Trees share their names, and a name is of one kind in all, so that they merge.
pub(super) fn grow(random: &mut Rng, folder: &Path, owners: &[u32], depth: u32) {
    fs::create_dir_all(folder).unwrap();
    let path = |name| folder.join(OsStr::from_bytes(name));
    let finish = |random: &mut Rng, path: &Path, modes: &[u32]| {
        let owner = random.choice(owners).copied();
        lchown(path, owner, owner).unwrap();
        fs::set_permissions(path, Permissions::from_mode(*random.choice(modes).unwrap())).unwrap();
    };
    for name in FILES {
        if random.u8(..3) > 0 {
            let size = random.choice([0, 1, 512, 3000, 70_000]).unwrap();
            fs::write(path(name), vec![random.u8(..); size]).unwrap();
            finish(random, &path(name), &[0o600, 0o644, 0o666, 0o755]);
        }
    }
    if random.bool() {
        let long = "far/".repeat(40);
        let target = random.choice(["a", "./sub//x/", "../a", "/absent", &long]).unwrap();
        symlink(target, path(b"link")).unwrap();
        lchown(path(b"link"), Some(owners[0]), Some(owners[0])).unwrap();
    }
    if random.u8(..6) == 0 {
        // A name of its own, for `cp` treats a FIFO that exists differently by version.
        let fifo = folder.join(format!("fifo{}", random.u64(..)));
        stdout_of(Command::new("mkfifo").arg(&fifo));
        finish(random, &fifo, &[0o600, 0o644]);
    }
    for name in FOLDERS {
        if depth > 0 && random.bool() {
            grow(random, &path(name), owners, depth - 1);
        }
    }
    finish(random, folder, &[0o700, 0o755, 0o775]);
}

/// The kind, mode, owner and content of everything in `top`.
pub(super) fn listing(top: &Path) -> BTreeMap<PathBuf, String> {
    let (mut listed, mut unseen) = (BTreeMap::new(), vec![top.to_owned()]);
    while let Some(path) = unseen.pop() {
        let found = path.symlink_metadata().unwrap();
        let mut line = format!("{:o} {}:{}", found.mode(), found.uid(), found.gid());
        if found.is_dir() {
            unseen.extend(path.read_dir().unwrap().map(|child| child.unwrap().path()));
        } else if found.is_symlink() {
            line += &format!(" {:?}", path.read_link().unwrap());
        } else if found.is_file() {
            let mut runs = fs::read(&path).unwrap();
            runs.dedup();
            line += &format!(" {} {runs:?}", found.len());
        }
        listed.insert(path.strip_prefix(top).unwrap().to_owned(), line);
    }
    listed
}

#[track_caller]
pub(super) fn assert_same(ours: &Path, theirs: &Path, case: &str) {
    let (ours, theirs) = (listing(ours), listing(theirs));
    for name in ours.keys().chain(theirs.keys()) {
        assert_eq!(ours.get(name), theirs.get(name), "{case}: {name:?}");
    }
}
