//! `sandkeep relay`, with the makers' binary and a stand-in server.

mod docker {
    use relaykit::{Faults, Release, Server, TOKEN};

    use crate::interrupt::press_ctrl_c;
    use crate::support::{IMAGE, Sandkeep, Shapes, wait_for};

    /// A sandbox's name, a server that it can reach, and the start of a `relay start` line.
    fn prepare(keep: &mut Sandkeep) -> (String, Server, String) {
        let name = keep.unique("relay");
        keep.set("GOOD", format!("{TOKEN}\r\n")).set("EXPIRED", "expired");
        keep.ok(&format!("run -d --name {name} {IMAGE} -- sleep 600"));
        let host = keep.shell(&name, "ip route | awk '/default/ { print $3 }'");
        let server = Server::bind(&format!("{host}:0")).unwrap();
        let url = format!("http://{host}:{}", server.port());
        let start = format!("relay start {name} --url {url} --workspace ws --dir /work");
        (name, server, start)
    }

    fn binary() -> String {
        format!("--binary '{}'", Release::CURRENT.fetch().unwrap().display())
    }

    /// By a rename, or the daemon might send the file while it is still empty.
    fn write(keep: &Sandkeep, name: &str, file: &str) {
        keep.shell(name, &format!("echo {file} >/new && mv /new /work/{file}"));
    }

    #[test]
    #[ignore = "needs Docker"]
    fn start_flush_and_stop_from_separate_processes() {
        let (mut keep, binary) = (Sandkeep::on("docker"), binary());
        let (name, server, start) = prepare(&mut keep);
        let good = format!("{start} {binary} --token-env GOOD --receipt-wait 60s");

        keep.fails(&format!("relay stop {name}"), 1, "no such mount");
        keep.fails(&format!("{start} {binary} --token-env UNSET"), 1, "--token-env");
        keep.fails(&format!("{start} {binary} --token-env EXPIRED"), 1, "401");
        keep.fails(&format!("{start} --token-env GOOD"), 1, "not on the guest's PATH");
        let started = keep.run(&good);
        assert_eq!((started.code, &*started.stdout, &*started.stderr), (0, "/work\n", ""));
        keep.fails(&good, 1, "already running");

        write(&keep, &name, "draft-1.json");
        assert_eq!(
            keep.ok(&format!("relay flush {name}")),
            "FATE        PATH            REASON\ndelivered   /draft-1.json"
        );

        write(&keep, &name, "draft-forbidden.json");
        write(&keep, &name, "create.json");
        let stopped = keep.run(&format!("relay stop {name} --json"));
        let report = stopped.json();
        let count = |class: &str| report[class].as_array().unwrap().len();
        let counts = ["delivered", "stored", "in_flight", "undeliverable", "unknown"].map(count);
        assert_eq!((stopped.code, counts), (3, [2, 0, 0, 1, 0]), "{report:#}");
        assert_eq!(
            (&report["undeliverable"][0]["reason"], &report["backend"]),
            (&"refused".into(), &"docker".into())
        );
        assert_eq!(server.uploads(), ["/draft-1.json", "/create.json"]);

        // A daemon that kept no receipts would have left no such file.
        keep.shell(&name, "rm /work/.relay/outbox/capabilities.json");
        let ran = keep.run(&format!("relay stop {name}"));
        assert!(
            ran.code == 4
                && !ran.stdout.contains("delivered")
                && ran.stderr.contains("no receipts"),
            "{ran:?}"
        );
    }

    #[test]
    #[ignore = "needs Docker"]
    fn json() {
        let (mut keep, mut shapes) = (Sandkeep::on("docker"), Shapes::default());
        let (name, _server, start) = prepare(&mut keep);
        let start = format!("{start} {} --token-env GOOD --receipt-wait 60s", binary());
        shapes.add("relay start", &keep.json(&start));
        write(&keep, &name, "draft-1.json");
        shapes.add("relay flush", &keep.json(&format!("relay flush {name}")));
        write(&keep, &name, "draft-forbidden.json");
        shapes.add("relay stop", &keep.run(&format!("relay stop {name} --json")).json());
        insta::assert_snapshot!(shapes);
    }

    #[test]
    #[ignore = "needs Docker"]
    fn ctrl_c_ends_the_first_sync() {
        let mut keep = Sandkeep::on("docker");
        let (name, server, start) = prepare(&mut keep);
        let start = format!("{start} {} --token-env GOOD", binary());
        let processes = || keep.shell(&name, "ps -o args");
        server.set(Faults { delay: std::time::Duration::from_secs(600), ..Faults::default() });
        let starting = keep.spawn(&start);
        wait_for("the first sync", || processes().contains("--once"));
        press_ctrl_c(starting);
        wait_for("the sync to end", || !processes().contains("--once"));
        assert_eq!(
            keep.shell(&name, &format!("grep -rl {TOKEN} /tmp /dev/shm /root /work; true")),
            ""
        );

        server.set(Faults::default());
        keep.ok(&start);
        assert_eq!(keep.shell(&name, "cat /work/README.md"), "hello");
    }
}
