//! An archive's outer tar: only known names are created, once each, and what is taken can be rewritten.
#![no_main]

use std::io;

use checkpoint_registry::archive::{self, ARTIFACT};
use libfuzzer_sys::fuzz_target;

fuzz_target!(|bytes: &[u8]| {
    let mut created = Vec::<String>::new();
    let result = archive::read(bytes, |name| {
        assert!(name == ARTIFACT || (name.starts_with("volume-") && !name.contains('/')));
        assert!(!created.iter().any(|earlier| earlier == name));
        created.push(name.to_owned());
        Ok(io::sink())
    });
    let Ok(contents) = result else { return };

    let mut expected: Vec<_> =
        contents.manifest.volume_members().chain([ARTIFACT.into()]).collect();
    expected.sort();
    created.sort();
    assert_eq!(created, expected);

    let mut again = Vec::new();
    archive::write(&mut again, &contents.manifest, |_| Ok((1, &b"x"[..]))).expect("it was read");
    let read = |bytes: &[u8]| archive::read(bytes, |_| Ok(io::sink()));
    assert_eq!(read(&again).expect("it was just written").manifest, contents.manifest);
    assert!(read(&again[..bytes.len() % again.len()]).is_err(), "a part was accepted");
});
