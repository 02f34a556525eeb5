//! `sandkeep relay`, with the makers' binary and a stand-in server.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

mod docker {
    use std::process::Command;

    use relaykit::{Release, Server, TOKEN};
    use serde_json::Value;
    use tempfile::TempDir;

    struct Sandbox {
        home: TempDir,
        name: String,
    }

    impl Sandbox {
        /// The exit code, stdout and stderr of a verb on this sandbox.
        fn sandkeep(&self, verb: &str, arguments: &[&str]) -> (i32, String, String) {
            let mut command = Command::new(env!("CARGO_BIN_EXE_sandkeep"));
            command.env("SANDKEEP_HOME", self.home.path()).env("SANDKEEP_BACKEND", "docker");
            command.env("GOOD", format!("{TOKEN}\r\n")).env("EXPIRED", "expired");
            let output =
                command.args(verb.split(' ')).arg(&self.name).args(arguments).output().unwrap();
            let text = |bytes| String::from_utf8(bytes).unwrap();
            (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
        }

        fn shell(&self, script: &str) -> String {
            let (code, stdout, stderr) = self.sandkeep("exec", &["--", "sh", "-c", script]);
            assert_eq!(code, 0, "{stderr}");
            stdout.trim().into()
        }

        #[track_caller]
        fn fails(&self, verb: &str, arguments: &[&str], cause: &str) {
            let (code, _, stderr) = self.sandkeep(verb, arguments);
            assert!(code == 1 && stderr.contains(cause), "{code}: {stderr}");
        }
    }

    impl Drop for Sandbox {
        fn drop(&mut self) {
            self.sandkeep("rm", &[]);
        }
    }

    #[test]
    #[ignore = "needs Docker"]
    fn start_flush_and_stop_from_separate_processes() {
        let sandbox = Sandbox {
            home: tempfile::tempdir().unwrap(),
            name: format!("relay-{}", std::process::id()),
        };
        assert_eq!(sandbox.sandkeep("run -d --name", &["busybox:lab", "--", "sleep", "600"]).0, 0);
        let host = sandbox.shell("ip route | awk '/default/ { print $3 }'");
        let server = Server::bind(&format!("{host}:0")).unwrap();
        let url = format!("--url=http://{host}:{}", server.port());
        let binary = format!("--binary={}", Release::CURRENT.fetch().unwrap().display());
        let start = |token| [&url, "--workspace=ws", "--dir=/work", "--token-env", token, &binary];

        sandbox.fails("relay stop", &[], "no such mount");
        sandbox.fails("relay start", &start("UNSET"), "--token-env");
        sandbox.fails("relay start", &start("EXPIRED"), "401");
        sandbox.fails("relay start", &start("GOOD")[..5], "not on the guest's PATH");
        assert_eq!(
            sandbox.sandkeep("relay start", &start("GOOD")),
            (0, "/work\n".into(), String::new())
        );
        sandbox.fails("relay start", &start("GOOD"), "already running");

        sandbox.shell("echo one >/work/draft-1.json");
        let (code, table, _) = sandbox.sandkeep("relay flush", &[]);
        assert_eq!(
            (code, &*table),
            (0, "FATE        PATH            REASON\ndelivered   /draft-1.json\n")
        );

        sandbox.shell("echo no >/work/draft-forbidden.json; echo last >/work/create.json");
        let (code, json, _) = sandbox.sandkeep("relay stop", &["--json"]);
        let report: Value = serde_json::from_str(&json).unwrap();
        let count = |class: &str| report[class].as_array().unwrap().len();
        let counts = ["delivered", "stored", "in_flight", "undeliverable", "unknown"].map(count);
        assert_eq!((code, counts), (3, [2, 0, 0, 1, 0]), "{json}");
        assert_eq!(
            (&report["undeliverable"][0]["reason"], &report["backend"]),
            (&"refused".into(), &"docker".into())
        );
        assert_eq!(server.uploads(), ["/draft-1.json", "/create.json"]);

        // A daemon that kept no receipts would have left no such file.
        sandbox.shell("rm /work/.relay/outbox/capabilities.json");
        let (code, table, warning) = sandbox.sandkeep("relay stop", &[]);
        assert!(
            code == 4 && !table.contains("delivered") && warning.contains("no receipts"),
            "{table}"
        );
    }
}
