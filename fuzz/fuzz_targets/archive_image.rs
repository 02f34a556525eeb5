//! The `docker save` tar in an archive: what the engine gets has our tag alone, and can be read again.
#![no_main]

use std::io::Cursor;

use docker_api::ImageTar;
use libfuzzer_sys::fuzz_target;
use serde_json::{Value, json};

fuzz_target!(|bytes: &[u8]| {
    let Ok(mut image) = ImageTar::open(Cursor::new(bytes)) else { return };
    let _ = image.verify();
    let mut rebuilt = Vec::new();
    image.write_as("ours:1", &mut rebuilt).expect("it was opened");

    let mut manifests = Vec::<Value>::new();
    for member in tar::Archive::new(&rebuilt[..]).entries().expect("a tar") {
        let member = member.expect("a whole member");
        let name = String::from_utf8_lossy(&member.path_bytes()).into_owned();
        assert!(member.header().entry_type().is_file() && !name.contains('/'));
        match name.as_str() {
            "manifest.json" => manifests = serde_json::from_reader(member).expect("JSON"),
            other => assert!(other == "config.json" || other.starts_with("layer-")),
        }
    }
    let tags: Vec<_> = manifests.iter().map(|manifest| &manifest["RepoTags"]).collect();
    assert_eq!(tags, [&json!(["ours:1"])]);
    assert!(ImageTar::open(Cursor::new(rebuilt)).is_ok());
});
