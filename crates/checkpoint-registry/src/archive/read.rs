//! Reading an archive, ours or rightsize's, in one pass.

use std::io::{self, Read, Write};

use tar::{Archive, Entry, EntryType};

use super::checksums::{self, Checksums, Hashed};
use super::{
    ARTIFACT, ArchiveError, CHECKSUMS, Fingerprint, MANIFEST, MEMBER_LIMIT, Manifest, refused,
    rightsize,
};
use crate::{FormatError, RECORD_LIMIT, Stored};

const BLOCK: u64 = 512;

/// What an archive that passed every check holds.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Contents {
    /// What it says of its checkpoint.
    pub manifest: Manifest,
    /// Whose format it has.
    pub dialect: Dialect,
    /// The SHA-256 of every byte that was read.
    pub fingerprint: Fingerprint,
}

/// Whose format an archive has.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Dialect {
    /// Ours.
    Sandkeep,
    /// rightsize's, which has no checksums, network policy, mounts or volumes.
    Rightsize,
}

/// Reads an archive to its end, and checks its version, its members and their checksums.
///
/// Each member that holds state goes to the writer that `create` gives for its name, which is
/// [`ARTIFACT`] or `volume-N.tar` and is asked for once. Use none of them unless this succeeds.
pub fn read<W: Write>(
    from: impl Read,
    mut create: impl FnMut(&str) -> io::Result<W>,
) -> Result<Contents, ArchiveError> {
    let mut whole = Hashed::new(from);
    let mut seen = Seen::default();
    if let Err(cause) = seen.walk(&mut whole, &mut create)? {
        return Err(match cause {
            cause if whole.has_failed => cause.into(),
            _ if whole.length() <= BLOCK => ArchiveError::NotAnArchive,
            _ if whole.has_ended => ArchiveError::Truncated,
            _ => refused(&seen.last, "is followed by a damaged header"),
        });
    }
    if seen.sums.is_empty() {
        return Err(ArchiveError::NotAnArchive);
    }
    // A tar ends in two empty blocks, and the walk has taken one.
    if io::copy(&mut whole, &mut io::sink())? < BLOCK {
        return Err(ArchiveError::Truncated);
    }
    let (manifest, dialect) = seen.verify()?;
    Ok(Contents { manifest, dialect, fingerprint: whole.fingerprint() })
}

#[derive(Default)]
struct Seen {
    manifest: Option<(Manifest, Dialect)>,
    listed: Option<Checksums>,
    sums: Checksums,
    last: String,
}

impl Seen {
    /// The inner error is the tar's own, which only the stream can explain.
    fn walk<W: Write>(
        &mut self,
        from: impl Read,
        create: &mut impl FnMut(&str) -> io::Result<W>,
    ) -> Result<io::Result<()>, ArchiveError> {
        // Raw, since the tar crate would read an extended header of any size into memory.
        for (index, entry) in Archive::new(from).entries()?.raw(true).enumerate() {
            match entry {
                Ok(_) if index == MEMBER_LIMIT => return Err(ArchiveError::TooManyMembers),
                Ok(entry) => self.take(entry, create)?,
                Err(cause) => return Ok(Err(cause)),
            }
        }
        Ok(Ok(()))
    }

    fn take<W: Write>(
        &mut self,
        entry: Entry<'_, impl Read>,
        create: &mut impl FnMut(&str) -> io::Result<W>,
    ) -> Result<(), ArchiveError> {
        self.last = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        let name = self.last.strip_prefix("./").unwrap_or(&self.last);
        match entry.header().entry_type() {
            // What the system's tar adds, which rightsize runs: attributes, and the folder itself.
            EntryType::XHeader | EntryType::XGlobalHeader => return Ok(()),
            EntryType::Directory if matches!(name, "" | ".") => return Ok(()),
            EntryType::Symlink | EntryType::Link => return Err(refused(name, "is a link")),
            _ if name.contains('/') || name == ".." => return Err(refused(name, "is a path")),
            EntryType::Regular if name.starts_with("._") => return Ok(()),
            EntryType::Regular => {}
            _ => return Err(refused(name, "is not a plain file")),
        }
        let is_manifest = matches!(name, MANIFEST | rightsize::MANIFEST);
        if self.sums.contains_key(name) || (is_manifest && self.manifest.is_some()) {
            return Err(refused(name, "is repeated"));
        }

        let (length, mut text) = (entry.size(), Vec::new());
        let mut bytes = Hashed::new(entry);
        if is_payload(name) {
            let mut out = create(name)?;
            io::copy(&mut bytes, &mut out).and_then(|_| out.flush())?;
        } else if !is_manifest && name != CHECKSUMS {
            return Err(match self.manifest {
                Some(_) => refused(name, "does not belong in it"),
                None => ArchiveError::NotAnArchive,
            });
        } else if length > RECORD_LIMIT as u64 {
            return Err(FormatError::TooLarge.into());
        } else {
            bytes.read_to_end(&mut text)?;
        }
        if bytes.length() != length {
            return Err(ArchiveError::Truncated);
        }

        match name {
            MANIFEST => self.manifest = Some((Manifest::decode(&text)?, Dialect::Sandkeep)),
            rightsize::MANIFEST => {
                self.manifest = Some((rightsize::manifest(&text)?, Dialect::Rightsize));
            }
            CHECKSUMS => {
                self.listed = Some(checksums::parse(&text).ok_or(refused(name, "is damaged"))?);
            }
            _ => {}
        }
        self.sums.insert(name.to_owned(), bytes.fingerprint());
        Ok(())
    }

    fn verify(mut self) -> Result<(Manifest, Dialect), ArchiveError> {
        let (manifest, dialect) = self.manifest.ok_or(ArchiveError::NotAnArchive)?;
        if dialect == Dialect::Sandkeep {
            let listed = self.listed.ok_or(refused(CHECKSUMS, "is missing"))?;
            self.sums.remove(CHECKSUMS);
            if let Some((name, _)) =
                self.sums.iter().find(|(name, sum)| listed.get(*name) != Some(sum))
            {
                return Err(refused(name, "does not match its checksum"));
            }
        }
        if let Some(name) = manifest.payload().find(|name| self.sums.remove(name).is_none()) {
            return Err(refused(&name, "is missing"));
        }
        match self.sums.keys().find(|name| is_payload(name)) {
            Some(name) => Err(refused(name, "does not belong in it")),
            None => Ok((manifest, dialect)),
        }
    }
}

fn is_payload(name: &str) -> bool {
    let index = name.strip_prefix("volume-").and_then(|rest| rest.strip_suffix(".tar"));
    name == ARTIFACT || index.is_some_and(|index| index.parse::<u16>().is_ok())
}
