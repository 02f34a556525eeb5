//! A tar from a guest: normalizing it a second time changes nothing, and the tar crate can try the result.
#![no_main]

use std::io::Read;

use guest_protocol::pax::Normalized;
use libfuzzer_sys::fuzz_target;

fn normalized(tar: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    Normalized::new(tar).read_to_end(&mut bytes).unwrap();
    bytes
}

fuzz_target!(|tar: &[u8]| {
    let once = normalized(tar);
    assert!(normalized(&once) == once);
    tar::Archive::new(&once[..]).entries().unwrap().map_while(Result::ok).for_each(drop);
});
