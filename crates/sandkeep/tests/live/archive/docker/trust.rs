//! An archive from elsewhere gets nothing of the host's without a grant.

use std::fs;

use crate::support::Sandkeep;

#[test]
#[ignore = "needs Docker"]
fn only_this_homes_own_archive_needs_no_grant() {
    let (here, there) = (Sandkeep::isolated("docker"), Sandkeep::isolated("docker"));
    let (shared, mine, file) = (here.file("shared"), there.file("mine"), here.file("a.tar"));
    for (folder, text) in [(&shared, "theirs"), (&mine, "mine")] {
        fs::create_dir(folder).unwrap();
        fs::write(format!("{folder}/note"), text).unwrap();
    }
    let source = here.start(&["-v", &format!("{shared}:/shared:ro"), "--network", "bridge"]);
    here.ok(&["checkpoint", "create", &source, "seeded", "-o", &file]);
    here.ok(&["checkpoint", "import", &file, "--name", "own"]);

    // The same members with one more byte after them are no longer the file that was recorded.
    let padded = [fs::read(&file).unwrap(), vec![0]].concat();
    fs::write(here.file("padded.tar"), padded).unwrap();
    let mount = format!("mount={}:ro", fs::canonicalize(&shared).unwrap().display());
    for refusal in [
        here.refusal(&["checkpoint", "import", "padded.tar"]),
        there.refusal(&["checkpoint", "import", &file]),
        there.refusal(&["restore", &file]),
    ] {
        assert!(refusal.contains(&format!("--grant {mount}")), "{refusal}");
        assert!(refusal.contains("--grant network=bridge"), "{refusal}");
    }
    let partly = there.refusal(&["restore", &file, "--grant", "network=bridge"]);
    assert!(partly.contains(&mount) && !partly.contains("network="), "{partly}");
    assert_eq!((there.artifacts(), there.sandboxes()), (vec![], vec![]));

    let note = |args: &[&str]| {
        let restored = there.json(&[&["restore"], args].concat()[..]);
        there.shell(restored["name"].as_str().unwrap(), "cat /shared/note")
    };
    assert_eq!(note(&[&file, "--grant", &mount, "--grant", "network=bridge"]), "theirs");
    there.ok(&["checkpoint", "import", &file, "-v", "mine:/shared:ro", "--net", "none"]);
    assert_eq!(note(&["seeded"]), "mine");
    there.ok(&["checkpoint", "import", &file, "--grant-all"]);
}
