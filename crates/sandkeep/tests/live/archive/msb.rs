//! One journey on msb, with two boots.

mod slow {
    use std::fs;

    use crate::support::{Sandkeep, children};

    #[test]
    #[ignore = "needs msb with KVM"]
    fn a_full_checkpoint_resumes_where_its_image_was_never_seen() {
        let (here, there) = (Sandkeep::isolated("msb"), Sandkeep::isolated("msb"));
        let (shared, file) = (here.file("shared"), there.file("full.tar"));
        fs::create_dir(&shared).unwrap();
        let volume = format!("{shared}:/shared");
        let source = here.start(&["-m", "128M", "--net", "none", "-v", &volume]);
        let pid = here.shell(&source, "echo kept > /dev/shm/mark; echo disk > /mark; pidof sleep");
        here.ok(&["checkpoint", "create", &source, "live", "--full", "-o", &file]);
        here.ok(&["rm", &source]);

        let grant = format!("mount={}:rw", fs::canonicalize(&shared).unwrap().display());
        assert!(there.refusal(&["checkpoint", "import", &file]).contains(&grant));
        assert_eq!(children(there.file("m").as_ref()), [""; 0], "msb ran before the refusal");
        for _ in 0..2 {
            assert_eq!(
                there.json(&["checkpoint", "import", &file, "--grant", &grant])["scope"],
                "full"
            );
        }
        assert_eq!(there.artifacts().len(), 1);
        assert_eq!(there.json(&["restore", "live", "--name", "copy"])["outcome"], "resumed");
        let seen = there.shell("copy", "echo $(cat /dev/shm/mark /mark) $(pidof sleep)");
        assert_eq!(seen, format!("kept disk {pid}"));
        // msb has cached the archive's image under its name, which a start must not trust.
        there.fails(&["run", "-d", "--pull", "never", &here.image()], 125, "has no image");
    }
}
