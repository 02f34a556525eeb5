//! The command lines against the real binary's parser, which needs no KVM.

mod msb_parser {
    use std::path::Path;
    use std::process::{Command, Stdio};
    use std::time::Duration;

    use msb_classify::classify;
    use msb_cmd::{Boot, Exec, Invocation, image, sandbox, snapshot};
    use sandbox_spec::{Argv, Spec};

    /// The kind of failure that msb answers with, in a home that holds nothing.
    fn answer(home: &Path, call: &Invocation) -> String {
        let output = Command::new(std::env::var_os("MSB_PATH").unwrap_or("msb".into()))
            .args(call.args())
            .envs(msb_cmd::ENV_SET.iter().copied())
            .env("MSB_HOME", home)
            .env("TOKEN", "value")
            .stdin(Stdio::null())
            .output()
            .expect("this test needs msb on PATH or in MSB_PATH");
        let failure = classify(&String::from_utf8_lossy(&output.stderr));
        if failure.kind() == "unknown" { failure.to_string() } else { failure.kind().to_owned() }
    }

    #[test]
    #[ignore = "needs msb"]
    fn every_call_gets_as_far_as_the_missing_thing() {
        let home = tempfile::tempdir_in("/tmp").unwrap();
        let folder = home.path().canonicalize().unwrap();
        let (name, group, absent) =
            ("vm".parse().unwrap(), "g".parse().unwrap(), folder.join("absent"));
        let walls = Spec::new("absent:1")
            .user("1:1")
            .cpus(2)
            .memory("1.5G")
            .max_lifetime(Duration::from_secs(9));
        let walls = walls
            .port("8080:80")
            .port("[::1]:53:53/udp")
            .mount_read_only(&folder, "/a b")
            .env("-A", "-b\n");
        let walls = ["10.0.0.0/8:1-9/udp", "[2001:db8::1]:80", "[2001:db8::/32]:80", "host:1"]
            .iter()
            .fold(walls, Spec::allow);
        let named = walls
            .clone()
            .allow("any:443")
            .allow("*.a.test:443")
            .label("-k", "-v")
            .root_disk("1G")
            .build()
            .unwrap();
        let secret =
            walls.clone().secret("TOKEN@a.test,b.test").tmpfs_root("256M").build().unwrap();
        let walls = walls.build().unwrap();
        let public = Spec::new("absent:1").secret("TOKEN@a.test").build().unwrap();
        let own = ["192.0.2.1", "2001:db8::1"].map(|address| address.parse().unwrap());
        let public = Boot::new(&name, &public).host_addresses(&own);
        let boot = Boot::new(&name, &walls).agent_socket(Some(Path::new("/a:b/agent")));
        let exec = |exec: Exec| {
            exec.env(&walls.env)
                .user(walls.user.as_ref())
                .workdir(Some(&walls.mounts[0].guest))
                .run(&name, &Argv::new(["-x"]).unwrap())
        };

        for (call, kind) in [
            (boot.create().unwrap(), "image-missing"),
            (Boot::new(&name, &named).create().unwrap(), "image-missing"),
            (Boot::new(&name, &secret).create().unwrap(), "image-missing"),
            (public.create().unwrap(), "image-missing"),
            (public.restore_disk(&absent).unwrap(), "snapshot-not-found"),
            (boot.restore(&absent).unwrap(), "snapshot-not-found"),
            (sandbox::pause(&name), "sandbox-not-found"),
            (sandbox::resume(&name), "sandbox-not-found"),
            (exec(Exec::streamed()), "sandbox-not-found"),
            (exec(Exec::terminal()), "sandbox-not-found"),
            (sandbox::status(&name), "sandbox-not-found"),
            (sandbox::inspect(&name), "sandbox-not-found"),
            (sandbox::system_log(&name), "sandbox-not-found"),
            (sandbox::start(&name), "sandbox-not-found"),
            (sandbox::stop(&name, 5), "sandbox-not-found"),
            (sandbox::kill(&name), "sandbox-not-found"),
            (sandbox::remove(&name), "sandbox-not-found"),
            (
                sandbox::copy_in(&folder, &name, &walls.mounts[0].guest).unwrap(),
                "sandbox-not-found",
            ),
            (
                sandbox::copy_out(&name, &walls.mounts[0].guest, &absent).unwrap(),
                "sandbox-not-found",
            ),
            (image::inspect(&walls.image), "image-missing"),
            (image::remove(&walls.image), "image-missing"),
            (snapshot::create(&name, &folder, &group, true).unwrap(), "sandbox-not-found"),
            (snapshot::remove(&absent).unwrap(), "snapshot-not-found"),
            (snapshot::save(&absent, &folder.join("out"), true).unwrap(), "snapshot-not-found"),
            (snapshot::save(&absent, &folder.join("out"), false).unwrap(), "snapshot-not-found"),
        ] {
            assert_eq!(answer(&folder, &call), kind, "{call}");
        }
        for call in [&named, &secret].iter().flat_map(|it| Boot::new(&name, it).amendments()) {
            assert_eq!(answer(&folder, &call), "sandbox-not-found", "{call}");
        }
        for call in [
            image::load(&absent).unwrap(),
            snapshot::load(&absent, &folder, &group).unwrap(),
            snapshot::head(&group),
            snapshot::list(),
            sandbox::list(&named.labels),
        ] {
            assert_ne!(answer(&folder, &call), "usage", "{call}");
        }
    }
}
