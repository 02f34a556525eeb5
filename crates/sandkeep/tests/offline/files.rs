//! Files as people and their editors save them.

use std::fs;

use serde_json::{Value, json};

use crate::{with_scripted_msb, without_backends};

fn utf16(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

fn explained(input: impl AsRef<[u8]>) -> Value {
    let ran = without_backends().feed("explain --json", input);
    assert_eq!(ran.code, 0, "{ran:?}");
    ran.json()
}

#[test]
fn explain_reads_a_file_however_it_was_saved() {
    let clean = "error: invalid config: restore requires destination bindings for: mount /ws, mount /données; provide a mount\n";
    let expected = explained(clean);
    assert_eq!(
        (&expected["kind"], &expected["transient"]),
        (&json!("missing-bindings"), &json!(false))
    );
    assert_eq!(expected["paths"], json!(["/ws", "/données"]));
    assert_eq!(explained(format!("\u{feff}\r\n\r\n{}\r\n", clean.replace('\n', "\r\n"))), expected);
    assert_eq!(explained(format!("{}{clean}", "noise\n".repeat(400_000))), expected);

    assert!(explained(utf16(clean))["advice"].as_str().unwrap().contains("save it as UTF-8"));
    assert_eq!(explained("")["kind"], "unknown");
    assert!(explained("")["advice"].as_str().unwrap().contains("2>&1"));
}

/// The variables that a sandbox gets from a file, and what its start printed.
fn variables(bytes: impl AsRef<[u8]>) -> (Value, String) {
    let keep = with_scripted_msb();
    fs::write(keep.path("vars"), bytes).unwrap();
    let ran = keep.run("run -d --name box --env-file vars alpine");
    assert_eq!(ran.code, 0, "{ran:?}");
    (keep.json("inspect box")["env"].take(), ran.stderr)
}

#[test]
fn an_env_file_reads_the_same_however_it_was_saved() {
    let clean = "HOST=db\n# note\nGREETING=привет 世界 ✅\n";
    for text in [
        clean.to_owned(),
        format!("\u{feff}{}", clean.replace('\n', "\r\n")),
        clean.replace('\n', "\r"),
        clean.replace('\n', "\n \n\n"),
        clean.trim_end().to_owned(),
    ] {
        let (env, said) = variables(&text);
        assert_eq!(env, json!({ "HOST": "db", "GREETING": "привет 世界 ✅" }), "{text:?}");
        assert!(!said.contains("warning"), "{said}");
    }
}

#[test]
fn what_dotenv_would_strip_is_kept_with_a_warning_that_hides_the_value() {
    let (env, said) = variables("A=\"hunter2\"\nB=hunter2 # old\nC=hunter2 \n");
    assert_eq!(env, json!({ "A": "\"hunter2\"", "B": "hunter2 # old", "C": "hunter2 " }));
    for warning in ["A keeps its quotes", "B keeps what follows", "C keeps the white space"] {
        assert!(said.contains(warning) && !said.contains("hunter2"), "{said}");
    }
}

#[test]
fn an_env_file_that_cannot_be_read_names_the_line_and_the_cause() {
    let keep = without_backends();
    keep.fails("run --env-file vars alpine", 125, "--env-file vars: No such file");
    for (bytes, cause) in [
        (b"A=1\nB=\xe9\n".to_vec(), "vars: line 2: the text is not UTF-8"),
        (utf16("\u{feff}A=1\r\n"), "vars: line 1: the text is not UTF-8"),
        (utf16("A=1\r\n"), "vars: line 1: the text has a NUL byte, as UTF-16"),
        (b"A=1\nexport B=2\n".to_vec(), "vars: line 2: invalid variable name \"export B\""),
    ] {
        fs::write(keep.path("vars"), bytes).unwrap();
        keep.fails("run --env-file vars alpine", 125, cause);
    }
}
