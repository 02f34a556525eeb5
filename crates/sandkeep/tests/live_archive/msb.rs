//! One journey on msb, with four boots.

mod slow {
    use std::{env, fs};

    use serde_json::json;

    use crate::home::{Home, children, rightsize_archive, stdout_of};

    #[test]
    #[ignore = "needs msb with KVM"]
    fn a_full_checkpoint_resumes_where_its_image_was_never_seen() {
        let (here, there) = (Home::on("msb"), Home::on("msb"));
        let (shared, file) = (here.file("shared"), there.file("full.tar"));
        fs::create_dir(&shared).unwrap();
        let volume = format!("{shared}:/shared");
        let source = here.start(&["-m", "128M", "--net", "none", "-v", &volume]);
        let pid = here.shell(&source, "echo kept > /dev/shm/mark; echo disk > /mark; pidof sleep");
        here.run(&["checkpoint", "create", &source, "live", "--full", "-o", &file]);
        here.run(&["rm", &source]);

        let grant = format!("mount={}:rw", fs::canonicalize(&shared).unwrap().display());
        assert!(there.refusal(&["checkpoint", "import", &file]).contains(&grant));
        assert_eq!(children(there.file("m").as_ref()), [""; 0], "msb ran before the refusal");
        for _ in 0..2 {
            assert_eq!(
                there.json(&["checkpoint", "import", &file, "--grant", &grant])["scope"],
                "full"
            );
            there.assert_tidy();
        }
        assert_eq!(there.json(&["restore", "live", "--name", "copy"])["outcome"], "resumed");
        let seen = there.shell("copy", "echo $(cat /dev/shm/mark /mark) $(pidof sleep)");
        assert_eq!(seen, format!("kept disk {pid}"));
        there.clear();
        there.assert_tidy();

        // rightsize saves a disk snapshot without its image, so this goes where that is known.
        let msb = |args: &[&str]| {
            stdout_of(here.command(env::var_os("MSB_PATH").unwrap_or("msb".into())).args(args))
        };
        msb(&["create", "--name", "theirs", "--pull", "never", "-m", "128M", &here.image()]);
        msb(&["exec", "--no-tty", "theirs", "--", "sh", "-c", "echo theirs > /mark; sync"]);
        let said = msb(&["snapshot", "create", "seeded", "--from-sandbox", "theirs"]);
        let snapshot = said.lines().last().unwrap();
        msb(&["rm", "--force", "theirs"]);
        msb(&["snapshot", "save", snapshot, &here.file("artifact")]);
        let spec = json!({ "env": { "A": "b" }, "command": null, "exposedPorts": [], "memoryLimitMb": 128 });
        let mut entry = json!({ "name": "seeded", "ref": snapshot, "backend": "microsandbox", "createdIso": "2020-01-01T00:00:00Z", "spec": spec });
        assert!(
            here.refusal(&["restore", &rightsize_archive(&here, &entry)]).contains("no command")
        );

        entry["spec"]["capturedCmdline"] = json!(["sleep", "77"]);
        fs::write(here.file("seeded.json"), entry.to_string()).unwrap();
        assert_eq!(here.json(&["checkpoint", "import", "seeded.json"])["image"], here.image());
        here.run(&["restore", &rightsize_archive(&here, &entry), "--name", "ours"]);
        let seen = here
            .shell("ours", "echo $A $(cat /mark) $(tr '\\0' ' ' < /proc/$(pidof sleep)/cmdline)");
        assert_eq!(seen, "b theirs sleep 77");
        here.clear();
        here.assert_tidy();
        assert!(fs::exists(format!("{snapshot}/snapshot.json")).unwrap());
    }
}
