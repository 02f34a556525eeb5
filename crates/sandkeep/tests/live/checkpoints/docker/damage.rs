//! Stored data that has been damaged is an error, and never a smaller sandbox.

use std::fs;

use crate::support::Sandkeep;

#[test]
#[ignore = "needs Docker"]
fn a_volume_that_was_cut_or_changed_is_named() {
    let keep = Sandkeep::isolated("docker");
    let source = keep.start(&["--net", "none"]);
    keep.mark(&source, "kept");
    keep.shell(&source, "echo only a tar can hold this >/data/.wh.name");
    keep.ok(&["checkpoint", "create", &source, "saved", "-o", "saved.tar"]);
    let folder = keep.home().join("artifacts").join(&keep.artifacts()[0]);
    let (tar, archive) = (folder.join("volume-0.tar"), fs::read(keep.path("saved.tar")).unwrap());
    let whole = fs::read(&tar).unwrap();
    let is_refused = |bytes: &[u8], cause: &str| {
        fs::write(&tar, bytes).unwrap();
        for verb in ["restore saved", "checkpoint export saved saved.tar"] {
            let refusal = keep.refusal(verb);
            assert!(
                refusal.contains("volume-0.tar is damaged") && refusal.contains(cause),
                "{refusal}"
            );
        }
        assert!(fs::read(keep.path("saved.tar")).unwrap() == archive);
        assert_eq!(keep.sandboxes(), [&*source]);
    };

    let mut changed = whole.clone();
    changed[whole.windows(4).position(|bytes| bytes == b"kept").unwrap()] ^= 1;
    is_refused(&changed, "checksum");
    // The first release kept no digest.
    fs::remove_file(folder.join("volume-0.digest")).unwrap();
    for length in [0, 512, whole.len() - 1024] {
        is_refused(&whole[..length], "cut short");
    }
    fs::write(&tar, whole).unwrap();
    assert_eq!(keep.restored_mark("saved"), "kept");
}
