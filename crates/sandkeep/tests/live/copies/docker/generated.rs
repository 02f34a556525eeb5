//! Generated copies, each made by us and by the host's `cp`. In the lab, for they need root.

mod lab {
    use std::os::unix::fs::{MetadataExt, chown, symlink};
    use std::{env, fs};

    use fastrand::Rng;

    use crate::copies::trees::{assert_same, grow};
    use crate::support::{IMAGE, SANDKEEP, Sandkeep, stdout_of};

    const NOBODY: u32 = 65534;

    /// Sources and destinations, below two generated trees.
    const FORMS: [(&str, &str); 12] = [
        ("top", ""),
        ("top", "/"),
        ("top/.", "/top"),
        ("top/./", "/top/"),
        ("top/", "/fresh"),
        ("top/.", "/to-top"),
        ("top", "/file"),
        ("file", "/file"),
        ("file", "/to-file"),
        ("file", "/top/"),
        ("to-file", "/fresh"),
        ("file", "/to-nothing"),
    ];

    /// The guest sees the scratch folder's `shared` at `/shared`, so one listing serves both sides.
    fn compare(is_inward: bool, user: u32) {
        let mut keep = Sandkeep::on("docker");
        let name = keep.unique("box");
        fs::create_dir(keep.path("shared")).unwrap();
        // That user cannot reach the build folder.
        fs::copy(SANDKEEP, keep.path("sandkeep")).unwrap();
        let socket = env::var("DOCKER_HOST").unwrap().replace("unix://", "");
        let group = fs::metadata(socket).unwrap().gid();
        let setpriv = format!("setpriv --reuid={user} --regid={user} --groups={group}");
        chown(keep.path(""), Some(user), Some(user)).unwrap();
        keep.launcher = setpriv.split(' ').map(Into::into).chain([keep.file("sandkeep")]).collect();
        keep.set("HOME", keep.path(""));
        keep.ok(&format!("run -d --name {name} -v ./shared:/shared {IMAGE} -- sleep 600"));

        for (seed, (source, destination)) in (0..).zip(FORMS) {
            let case = format!("shared/{seed}");
            let old_owners: &[u32] = if user == 0 { &[0, 7, NOBODY] } else { &[NOBODY] };
            for (side, seed) in [("source", seed + 100), ("ours", seed), ("theirs", seed)] {
                let folder = keep.path(&format!("{case}/{side}"));
                grow(&mut Rng::with_seed(seed), &folder.join("top"), old_owners, 2);
                fs::write(folder.join("file"), seed.to_string()).unwrap();
                for (link, target) in [("to-top", "top"), ("to-file", "file"), ("to-nothing", "x")]
                {
                    symlink(target, folder.join(link)).unwrap();
                }
                fs::create_dir_all(folder.join("top/sealed")).unwrap();
                fs::write(folder.join("top/sealed/file"), seed.to_string()).unwrap();
                let owned = format!("chown {user}:{user} . file top/sealed top/sealed/file");
                let script = format!("{owned} && chmod 555 top/sealed");
                stdout_of(keep.tool("sh").args(["-c", &script]).current_dir(folder));
            }
            let (from, to) =
                (format!("{case}/source/{source}"), format!("{case}/ours{destination}"));
            let ours = match is_inward {
                true => keep.run(&["cp", &from, &format!("{name}:/{to}")]),
                false => keep.run(&["cp", &format!("{name}:/{from}"), &to]),
            };
            let cp = format!("umask 0; {setpriv} cp -RH {from} {case}/theirs{destination}");
            let theirs = keep.tool("sh").args(["-c", &cp]).output().unwrap();
            assert_eq!(Some(ours.code), theirs.status.code(), "{cp}: {ours:?} {theirs:?}");
            let case = keep.path(&case);
            assert_same(&case.join("ours"), &case.join("theirs"), &cp);
        }
    }

    #[test]
    #[ignore = "needs Docker"]
    fn copies_in_match_cp() {
        compare(true, 0);
    }

    #[test]
    #[ignore = "needs Docker"]
    fn copies_out_match_cp() {
        compare(false, 0);
    }

    #[test]
    #[ignore = "needs Docker"]
    fn copies_out_match_cp_without_root() {
        compare(false, NOBODY);
    }
}
