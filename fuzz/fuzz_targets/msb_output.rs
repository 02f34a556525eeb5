//! msb's plain-text output: artifact paths, loaded images, the version and the system log.
#![no_main]

use libfuzzer_sys::fuzz_target;
use msb_classify::{Version, artifact_path, loaded_images, port_conflict};

fuzz_target!(|output: &str| {
    let crlf = output.replace('\n', "\r\n");

    assert_eq!(artifact_path(&crlf), artifact_path(output));
    if let Some(path) = artifact_path(output) {
        let mut lines = output.trim_start_matches('\u{feff}').split(['\r', '\n']);
        assert!(lines.any(|line| line == path), "{path:?} is not a whole line");
        assert!(path.starts_with(['/', '\\']) || path[1..].starts_with(':'), "{path:?}");
        assert_eq!(artifact_path(&format!("{path}\n{path}")), None);
    }

    let images = loaded_images(output);
    assert_eq!(loaded_images(&crlf), images);
    for image in images {
        assert_eq!(loaded_images(&format!("  ✓ Loaded  {image}\n")), [image]);
    }

    if let Some(version) = Version::parse(output) {
        assert_eq!(Version::parse(&format!("msb {version}\n")), Some(version));
    }

    assert_eq!(port_conflict(&crlf), port_conflict(output));
    if let Some(failure) = port_conflict(output) {
        assert!(!failure.text().contains(char::is_control), "{failure:?}");
    }
});
