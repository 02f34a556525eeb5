//! Artifact paths, versions and the system log.

use msb_classify::{Version, artifact_path, loaded_images, port_conflict};

#[test]
fn an_artifact_path_is_absolute_and_kept_exactly() {
    for path in ["/a b/snap_1", "/ends in a space ", r"C:\A B\s", "d:/s", r"\\?\C:\s", "/é→"] {
        assert_eq!(artifact_path(&format!("snap_1\n{path}\n")), Some(path));
        assert_eq!(artifact_path(&format!("\u{feff}{path}\r\n\r\n")), Some(path));
    }
}

#[test]
fn an_artifact_path_is_never_guessed() {
    let unclear = ["", "snap_1\n", "snap_1\nd.msb\n", "g:s1", "C:s", "/", "/a\n/b\n", "/a\nb\n"];
    for stdout in unclear {
        assert_eq!(artifact_path(stdout), None, "{stdout:?}");
    }
}

#[test]
fn a_second_path_counts_however_its_line_ends() {
    // A terminal turns a program's own CRLF into CR CR LF.
    for end in ["\n", "\r\n", "\r\r\n"] {
        assert_eq!(artifact_path(&format!("snap_1{end}/b{end}")), Some("/b"), "{end:?}");
        assert_eq!(artifact_path(&format!("/a{end}/b{end}")), None, "{end:?}");
    }
}

#[test]
fn loaded_images_ignore_padding_timing_and_other_lines() {
    let stderr = "warn: Loaded x\n   \x1b[32m✓\x1b[0m Loaded  a:1 (0.2s)\r\n  ✓ Saved  b\n";
    assert_eq!(loaded_images(stderr), ["a:1"]);
}

#[test]
fn versions_are_ordered_by_number() {
    let version = Version::parse("msb 0.7.11\r\n").unwrap();
    assert!(Version::new(0, 7, 8) < version && version < Version::new(0, 10, 0));
    assert_eq!(version.to_string(), "0.7.11");
    assert_eq!(Version::parse("msb 0.8.0-rc.1"), Some(Version::new(0, 8, 0)));
    for other in ["", "msb", "msb 0.7", "git 2.1.0", "msb 0.7.8x", "msb 0.7.99999999999"] {
        assert_eq!(Version::parse(other), None, "{other}");
    }
}

#[test]
fn only_a_taken_port_is_a_conflict() {
    let cause = |rest: &str| {
        let log = format!("INFO a: b\nERROR microsandbox_network::publisher: published {rest}\n");
        format!("{:?}", port_conflict(&log).unwrap().cause())
    };
    assert_eq!(
        cause("UDP port listener failed bind=[::1]:53 error=Address already in use (os error 48)"),
        "PortInUse { address: Some([::1]:53) }"
    );
    assert_eq!(
        cause("TCP port listener failed bind=127.0.0.1:80 error=Permission denied (os error 13)"),
        "BootFailed"
    );
    let quoted = "INFO a: mount /ERROR a: published TCP port listener failed bind=x error=y\n";
    assert_eq!(port_conflict(quoted), None);
}
