//! What has no limit on size is streamed: each of these moves twice the memory that it may take.

mod docker {
    use std::fs::File;
    use std::io;

    use crate::support::{IMAGE, MEMORY_CAP, Ran, Sandkeep, stdout_of};

    const SIZE: u64 = 2 * MEMORY_CAP;

    fn capped() -> Sandkeep {
        let mut keep = Sandkeep::isolated("docker");
        keep.cap(MEMORY_CAP);
        keep
    }

    #[test]
    #[ignore = "needs Docker"]
    fn copies_and_an_execs_streams() {
        let keep = capped();
        let name = keep.start(&[]);
        File::create(keep.path("large")).unwrap().set_len(SIZE).unwrap();
        keep.ok(&format!("cp large {name}:/large"));
        keep.ok(&format!("cp {name}:/large back"));
        stdout_of(keep.tool("cmp").args(["large", "back"]));

        let mut cat = keep.command(&format!("exec -i {name} -- cat"));
        let mut cat = cat.stdin(File::open(keep.path("large")).unwrap()).spawn().unwrap();
        let count = io::copy(cat.stdout.as_mut().unwrap(), &mut io::sink()).unwrap();
        assert_eq!((count, Ran::of(cat).code), (SIZE, 0));
    }

    #[test]
    #[ignore = "needs Docker"]
    fn an_archives_root_and_volume() {
        let keep = capped();
        let name = keep.start(&[]);
        keep.shell(&name, &format!("head -c {SIZE} /dev/urandom | tee /large >/data/large"));
        let exported = keep.json(&format!("checkpoint create {name} large -o large.tar"));
        assert!(exported["bytes"].as_u64().unwrap() > 2 * SIZE);
        keep.clear();
        keep.ok(&format!("restore large.tar --name {name}"));
        assert_eq!(keep.shell(&name, "cat /large /data/large | wc -c"), (2 * SIZE).to_string());
    }

    /// Such output is buffered, so here the cap leaves room for the limit.
    #[test]
    #[ignore = "needs Docker"]
    fn an_on_boot_command_that_never_stops_printing_is_refused() {
        let mut keep = Sandkeep::on("docker");
        keep.cap(4 * MEMORY_CAP);
        keep.fails(
            &format!("run -d --on-boot 'cat /dev/zero' {IMAGE} -- sleep 600"),
            125,
            "over the limit",
        );
        assert_eq!(keep.sandboxes(), [""; 0]);
    }
}
