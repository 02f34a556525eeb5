//! Env files: how an editor saved one makes no difference, and what is read can be written back.
#![no_main]

use libfuzzer_sys::fuzz_target;
use sandbox_spec::{Env, parse_env_file};

fuzz_target!(|bytes: &[u8]| {
    let parsed = parse_env_file(bytes);
    if let Ok(text) = str::from_utf8(bytes) {
        let saved_on_windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        assert_eq!(parse_env_file(saved_on_windows.as_bytes()).ok().as_ref(), parsed.as_ref().ok());
    }
    let Ok(lines) = parsed else { return };

    let mut rewritten = String::from("# Written back\n");
    for (key, value) in &lines {
        Env::default().set(key, value.as_deref().unwrap_or_default()).expect("a valid variable");
        rewritten += &match value {
            Some(value) => format!("{key}={value}\n"),
            None => format!("{key}\n"),
        };
    }
    assert_eq!(parse_env_file(rewritten.as_bytes()), Ok(lines));
});
