//! Writing an archive in one pass.

use std::io::{self, Read, Write};

use tar::{Builder, Header};

use super::checksums::{self, Checksums, Hashed};
use super::{ArchiveError, CHECKSUMS, Fingerprint, MANIFEST, MEMBER_LIMIT, Manifest, refused};
use crate::format::encode_readable;

/// Writes an archive and returns its SHA-256. The same input always gives the same bytes.
///
/// `open` gives the length and the bytes of each member that holds state.
pub fn write<R: Read>(
    to: impl Write,
    manifest: &Manifest,
    mut open: impl FnMut(&str) -> io::Result<(u64, R)>,
) -> Result<Fingerprint, ArchiveError> {
    if manifest.payload().count() + [MANIFEST, CHECKSUMS].len() > MEMBER_LIMIT {
        return Err(ArchiveError::TooManyMembers);
    }
    let (mut tar, mut sums) = (Builder::new(Hashed::new(to)), Checksums::new());
    let json = encode_readable(manifest)?;
    sums.insert(MANIFEST.to_owned(), append(&mut tar, MANIFEST, json.len() as u64, &json[..])?);
    for name in manifest.payload() {
        let (length, bytes) = open(&name)?;
        let sum = append(&mut tar, &name, length, bytes)?;
        sums.insert(name, sum);
    }
    let list = checksums::list(&sums);
    append(&mut tar, CHECKSUMS, list.len() as u64, list.as_bytes())?;

    let mut whole = tar.into_inner()?;
    whole.flush()?;
    Ok(whole.fingerprint())
}

fn append(
    tar: &mut Builder<impl Write>,
    name: &str,
    length: u64,
    bytes: impl Read,
) -> Result<Fingerprint, ArchiveError> {
    let mut header = Header::new_gnu();
    header.set_size(length);
    header.set_mode(0o600);
    header.set_uid(0);
    header.set_gid(0);
    let mut bytes = Hashed::new(bytes.take(length));
    tar.append_data(&mut header, name, &mut bytes)?;
    if bytes.length() != length {
        return Err(refused(name, "shrank while it was read"));
    }
    Ok(bytes.fingerprint())
}
