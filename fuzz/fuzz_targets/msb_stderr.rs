//! msb's error report: the parser, the classifier and the recovery policy.
#![no_main]

use libfuzzer_sys::fuzz_target;
use msb_classify::{Recovery, Report, Step, classify};

fuzz_target!(|stderr: &str| {
    let failure = classify(stderr);
    for text in [failure.to_string(), failure.advice()] {
        assert!(!text.is_empty() && !text.contains(char::is_control), "{text:?}");
    }
    for report in Report::parse(stderr) {
        assert!(!report.to_string().contains(char::is_control), "{report:?}");
    }

    let saved_on_windows = format!("\u{feff}{}", stderr.replace('\n', "\r\n"));
    assert_eq!(classify(&saved_on_windows), failure);

    // As a path within one of msb's messages, the same text selects nothing.
    let path = stderr.replace(['\r', '\n'], " ");
    let quoted = format!("error: invalid config: rootfs bind path does not exist: /{path}");
    assert_eq!(classify(&quoted).kind(), "invalid-config");

    for mut recovery in [Recovery::boot(), Recovery::call()] {
        let retries = (0..1000).position(|_| recovery.next(&failure) == Step::GiveUp);
        assert!(retries.expect("the retries end") == 0 || failure.is_transient());
    }
});
