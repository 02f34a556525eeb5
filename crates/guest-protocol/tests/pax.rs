//! Tars with extended names, as the tar crate reads them once they are normalized.

use std::io::Read;

use guest_protocol::pax::Normalized;
use tar::{Archive, Builder, Header};

#[test]
fn any_name_and_link_comes_through() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut bytes = |least| -> Vec<u8> {
        (0..random.usize(least..700)).map(|_| *random.choice(b"a/\n= 9\xff").unwrap()).collect()
    };
    let written: Vec<_> = (0..200).map(|_| [bytes(1), bytes(1), bytes(0)]).collect();
    let mut tar = Builder::new(Vec::new());
    for [name, link, content] in &written {
        let size = content.len().to_string();
        let records =
            [("x", &b"\n"[..]), ("path", name), ("linkpath", link), ("size", size.as_bytes())];
        tar.append_pax_extensions(records).unwrap();
        let mut header = Header::new_ustar();
        header.set_size(0);
        header.set_cksum();
        tar.append(&header, &content[..]).unwrap();
    }

    let tar = tar.into_inner().unwrap();
    let mut archive = Archive::new(Normalized::new(&tar[..]));
    let read = archive.entries().unwrap().map(Result::unwrap).map(|mut entry| {
        let mut content = Vec::new();
        entry.read_to_end(&mut content).unwrap();
        [entry.path_bytes().into_owned(), entry.link_name_bytes().unwrap().into_owned(), content]
    });
    assert!(read.eq(written));
}

#[test]
fn what_is_no_tar_passes_unchanged() {
    for length in [0, 1, 511, 512, 5000] {
        let (junk, mut read) = (vec![b'x'; length], Vec::new());
        Normalized::new(&junk[..]).read_to_end(&mut read).unwrap();
        assert_eq!(read, junk);
    }
}
