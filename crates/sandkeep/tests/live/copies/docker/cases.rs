//! Copies that fail, have an owner, are tar streams, or meet mounts, links and devices.

use std::fs;
use std::io::Write;
use std::os::unix::fs::symlink;
use std::os::unix::net::UnixListener;

use rustix::process::{Pid, Signal, kill_process};
use testkit::Image;

use crate::support::{IMAGE, Sandkeep, children, stdout_of, wait_for};

/// A sandbox, and the host folder `dir` with `a` and `sub/b` in it.
fn start(flags: &str) -> (Sandkeep, String) {
    let keep = Sandkeep::on("docker");
    let name = keep.unique("box");
    on_host(&keep, "mkdir -p dir/sub shared; echo new | tee dir/a >dir/sub/b; echo old >single");
    keep.ok(&format!("run -d --name {name} {flags} {IMAGE} -- sleep 600"));
    (keep, name)
}

fn on_host(keep: &Sandkeep, script: &str) -> String {
    stdout_of(keep.tool("sh").args(["-c", &format!("umask 022; {script}")]))
}

fn tar_of(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut tar = tar::Builder::new(Vec::new());
    for (name, bytes) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(bytes.len() as u64);
        header.set_mode(0o644);
        tar.append_data(&mut header, name, *bytes).unwrap();
    }
    tar.into_inner().unwrap()
}

#[test]
#[ignore = "needs Docker"]
fn a_copy_in_that_is_interrupted_or_cut_leaves_the_old_files() {
    let tar = tar_of(&[("a", b"new"), ("big", &vec![1; 8 << 20])]);
    // With no rights in the guest, the engine does the writing.
    for flags in ["", "--cap-drop ALL"] {
        let (keep, name) = start(flags);
        keep.shell(&name, "mkdir /d; echo old | tee /d/a >/d/big");
        let copy = format!("cp - {name}:/d");
        let assert_old = || {
            wait_for("the staging to go", || keep.shell(&name, "ls -A /d") == "a\nbig");
            assert_eq!(keep.shell(&name, "cat /d/a /d/big"), "old\nold");
        };
        for signal in [Signal::INT, Signal::KILL] {
            let mut child = keep.spawn(&copy);
            let mut stdin = child.stdin.take().unwrap();
            stdin.write_all(&tar[..6 << 20]).unwrap();
            if flags.is_empty() {
                wait_for("the copy", || !keep.shell(&name, "find /d -size +1000k").is_empty());
            }
            kill_process(Pid::from_child(&child), signal).unwrap();
            assert!(!child.wait().unwrap().success());
            assert_old();
        }
        for cut in [1024, 1100, 4000] {
            assert_eq!(keep.feed(&copy, &tar[..cut]).code, 1, "cut at {cut}");
            assert_old();
        }
        assert_eq!(keep.feed(&copy, &tar).code, 0);
        assert_eq!(keep.shell(&name, "ls -A /d; cat /d/a; wc -c </d/big"), "a\nbig\nnew8388608");
    }
}

#[test]
#[ignore = "needs Docker"]
fn a_full_disk_a_conflict_and_a_socket_cut_no_file() {
    let (keep, name) = start("--tmpfs /small:1M");
    keep.shell(&name, "mkdir /d; echo old | tee /small/big /d/a >/d/sub");
    fs::write(keep.path("big"), vec![1; 4 << 20]).unwrap();
    keep.fails(&format!("cp big {name}:/small/"), 1, "No space");
    keep.fails(&format!("cp dir/. {name}:/d"), 1, "/d/sub is a file");
    assert_eq!(keep.shell(&name, "ls -A /small; cat /small/big /d/a"), "big\nold\nold");

    let _socket = UnixListener::bind(keep.path("dir/socket")).unwrap();
    keep.fails(&format!("cp dir/. {name}:/tmp/"), 0, "left out");
    assert_eq!(keep.shell(&name, "ls -A /tmp; stat -c %a /tmp"), "a\nsub\n1777");
}

#[test]
#[ignore = "needs Docker"]
fn a_copy_in_reaches_mounts_under_a_read_only_root() {
    let mut keep = Sandkeep::on("docker");
    let name = keep.unique("box");
    on_host(&keep, "mkdir -p 'a b' all/'m n'/new all/t; echo old | tee single >'a b/f'");
    on_host(&keep, "chmod 600 'a b/f'; echo new | tee all/single all/t/f >all/'m n'/f");
    let (image, tag) =
        (Image::busybox(&keep.unique("image:1")).volume("/v"), keep.unique("image:1"));
    keep.ok(&["image", "load", image.write().path().to_str().unwrap()]);
    keep.images.push(tag.clone());
    let mounts = "-v './a b:/m n' -v ./single:/single --tmpfs /t --copy all/t/.:/v";
    keep.ok(&format!("run -d --name {name} --read-only {mounts} {tag} -- sleep 600"));

    keep.ok(&format!("cp all/. {name}:/"));
    keep.ok(&format!("cp single {name}:/dev/null"));
    keep.fails(&format!("cp single {name}:/etc/"), 1, "Read-only");
    assert_eq!(on_host(&keep, "cat single; cd 'a b'; ls -A; stat -c %a f"), "new\nf\nnew\n600");
    assert_eq!(keep.shell(&name, "cat /t/f /v/f; ls -A /dev/shm; test -c /dev/null"), "new\nnew");
}

#[test]
#[ignore = "needs Docker"]
fn copies_work_beside_a_volume_behind_an_absolute_link() {
    let mut keep = Sandkeep::on("docker");
    let (name, tag) = (keep.unique("box"), keep.unique("image:1"));
    let image = Image::busybox(&tag).folder("/real", 0o755, 0).link("/data", "/real");
    keep.ok(&["image", "load", image.unheld_volume("/data").write().path().to_str().unwrap()]);
    keep.images.push(tag.clone());
    keep.ok(&format!("run -d --name {name} {tag} -- sleep 600"));

    on_host(&keep, "echo kept >in");
    keep.ok(&format!("cp in {name}:/data/f"));
    keep.ok(&format!("cp {name}:/real/f out"));
    assert_eq!(on_host(&keep, "cat out"), "kept");
}

#[test]
#[ignore = "needs Docker"]
fn a_copy_gets_its_owner_whoever_writes_it() {
    for flags in ["", "--cap-drop ALL"] {
        let (keep, name) = start(flags);
        keep.shell(&name, "mkdir -m 755 /work; echo >/own; chmod 604 /own; ln -s own /link");
        keep.ok(&format!("cp --chown nobody dir/. {name}:/work"));
        for _ in 0..2 {
            keep.ok(&format!("cp --chown 7:nogroup dir {name}:/tmp/"));
        }
        keep.ok(&format!("cp --chown 7 dir/. {name}:/tmp"));
        keep.ok(&format!("cp single {name}:/link"));
        assert_eq!(
            keep.shell(&name, "stat -c %u:%g/%a /work /work/sub/b /tmp /tmp/a /tmp/dir/* /own"),
            "65534:65534/755\n65534:65534/644\n0:0/1777\n7:7/644\n7:65534/644\n7:65534/755\n0:0/604"
        );
        keep.fails(&format!("cp --chown ghost dir {name}:/x"), 1, "no user ghost");

        keep.ok(&["stop", "--timeout", "0", &name]);
        keep.ok(&format!("cp --chown nobody dir/a {name}:/link"));
        keep.ok(&format!("cp {name}:/link back"));
        assert_eq!(on_host(&keep, "cat back; stat -c %a back"), "new\n604");
    }
}

#[test]
#[ignore = "needs Docker"]
fn a_copy_out_follows_no_link_that_a_guest_could_have_planted() {
    let (keep, name) = start("");
    keep.shell(&name, "mkdir /one /two; ln -s ../single /one/f; echo guest | tee /two/f >/two/g");
    keep.ok(&format!("cp {name}:/one/. shared"));
    fs::write(keep.path("shared/real"), "").unwrap();
    symlink("real", keep.path("shared/g")).unwrap();
    keep.ok(&format!("cp {name}:/two/. shared"));
    assert_eq!(on_host(&keep, "cat single shared/f shared/real"), "old\nguest\nguest");

    assert_eq!(keep.ok(&format!("cp {name}:/two/f /dev/stdout")), "guest");
    keep.ok(&format!("cp {name}:/two/f dir/"));
    assert_eq!(children(&keep.path("dir")).len(), 3);
}

#[test]
#[ignore = "needs Docker"]
fn a_dash_is_a_tar_stream_as_for_docker_cp() {
    let (keep, name) = start("--tmpfs /t");
    let sandkeep = &keep.launcher[0];
    on_host(&keep, "ln dir/a dir/hard; ln -s ../a dir/sub/link; touch dir/$(seq -s x 50)");
    for folder in ["/t", "/new/deep"] {
        on_host(&keep, &format!("tar -cf - dir | {sandkeep} cp - {name}:{folder}"));
    }
    for end in ["dir", "dir/.", "dir/a"] {
        let list = |copy: String| {
            on_host(&keep, &format!("{copy}/{end} - | tar -tf - | sed 's|/$||; s|^./||' | sort"))
        };
        let theirs = list(format!("docker cp {name}:/new/deep"));
        assert_eq!(list(format!("{sandkeep} cp {name}:/new/deep")), theirs);
        assert_eq!(list(format!("{sandkeep} cp {name}:/t")), theirs);
    }
    on_host(
        &keep,
        &format!("{sandkeep} cp {name}:/t/dir/. - | tar -xf - -C shared; diff -r dir shared"),
    );
    assert!(keep.feed(&format!("cp - {name}:/t"), [b'x'; 2000]).stderr.contains("not a whole tar"));
}

#[test]
#[ignore = "needs Docker"]
fn a_stopped_sandboxs_folder_comes_with_the_mounts_below_it() {
    let (keep, name) = start("--init -v /a/b/data -v /a/b/data/inner -v ./dir:/a/b/dir:ro");
    keep.shell(
        &name,
        "cd /a/b; echo 1 >own; echo 2 >data/f; ln data/f data/g; echo 3 >data/inner/f",
    );
    keep.ok(&["stop", &name]);
    keep.ok(&["cp", &format!("{name}:/a/b"), "out"]);
    let files = on_host(&keep, "cd out; grep -r . | sort");
    assert_eq!(files, "data/f:2\ndata/g:2\ndata/inner/f:3\ndir/a:new\ndir/sub/b:new\nown:1");
}
