//! rightsize's JSON, as a registry entry and inside an archive: it needs no grant, and can be stored.
#![no_main]

use std::io;

use checkpoint_registry::Stored;
use checkpoint_registry::archive::{self, Manifest, RightsizeEntry, needs};
use libfuzzer_sys::fuzz_target;

fuzz_target!(|json: &[u8]| {
    let mut tar = tar::Builder::new(Vec::new());
    for (name, bytes) in [("checkpoint.json", json), ("artifact", b"x")] {
        let mut header = tar::Header::new_gnu();
        header.set_size(bytes.len() as u64);
        tar.append_data(&mut header, name, bytes).expect("it is in memory");
    }
    let tar = tar.into_inner().expect("it is in memory");

    match (archive::read(&tar[..], |_| Ok(io::sink())), RightsizeEntry::decode(json)) {
        (Ok(_), Ok(_)) => panic!("an archive's ref would be followed"),
        (Ok(contents), _) => check(&contents.manifest),
        (_, Ok(RightsizeEntry { manifest, reference, .. })) => {
            assert!(reference.starts_with("rightsize/checkpoint:") || reference.starts_with('/'));
            check(&manifest);
        }
        _ => {}
    }
});

fn check(manifest: &Manifest) {
    assert_eq!(needs(&manifest.config), []);
    assert_eq!(manifest.workload.is_some(), manifest.backend == "msb");
    let saved = manifest.encode().expect("what was read can be saved");
    assert_eq!(Manifest::decode(&saved).as_ref(), Ok(manifest));
}
