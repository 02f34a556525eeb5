//! A tar from a guest: mending it a second time changes nothing, and the tar crate can try the result.
#![no_main]

use std::io::Read;

use guest_protocol::pax::Mended;
use libfuzzer_sys::fuzz_target;

fn mended(tar: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    Mended::new(tar).read_to_end(&mut bytes).unwrap();
    bytes
}

fuzz_target!(|tar: &[u8]| {
    let once = mended(tar);
    assert!(mended(&once) == once);
    tar::Archive::new(&once[..]).entries().unwrap().map_while(Result::ok).for_each(drop);
});
