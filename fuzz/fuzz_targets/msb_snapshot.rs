//! A snapshot's files from an archive: a qcow2 header that names a file elsewhere is never confined.
#![no_main]

use libfuzzer_sys::fuzz_target;
use msb_classify::snapshot::{Descriptor, is_confined};

fuzz_target!(|bytes: &[u8]| {
    let _ = (is_confined(bytes), str::from_utf8(bytes).map(Descriptor::parse));
    if bytes.len() >= 20 {
        let mut header = [bytes, b"../disk"].concat();
        header[8..16].copy_from_slice(&(bytes.len() as u64).to_be_bytes());
        header[16..20].copy_from_slice(&7_u32.to_be_bytes());
        assert!(!is_confined(&header));
    }
});
