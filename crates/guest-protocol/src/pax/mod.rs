//! Reading tars with extended headers, which hold the names that are long or not ASCII.
//!
//! The tar crate splits such a header at each line feed, so a name that holds one silently becomes
//! its shortened ASCII form. It also accepts a stream that stops between two members.

mod member;

use std::io::{self, Cursor, Read};

use tar::Builder;

pub use self::member::{Member, NoMember};

const BLOCK: u64 = 512;

/// How many zeros follow content of this size.
pub fn padding(size: u64) -> u64 {
    size.wrapping_neg() % BLOCK
}

/// Calls `visit` with each member, its headers as they were read, and its content.
///
/// It reads the stream to its end, and returns whether that had the mark which ends a whole tar.
pub fn each_member(
    mut tar: impl Read,
    mut visit: impl FnMut(Member, &[u8], &mut dyn Read) -> io::Result<()>,
) -> io::Result<bool> {
    let mut raw = Vec::new();
    loop {
        let member = match Member::read(&mut tar, &mut raw)? {
            Err(NoMember::EndMark) => return Ok(io::copy(&mut tar, &mut io::sink())? >= BLOCK),
            Err(NoMember::CutShort) if raw.is_empty() => return Ok(false),
            read => read?,
        };
        let (size, mut content) = (member.size, Exact((&mut tar).take(member.size)));
        visit(member, &raw, &mut content)?;
        content.0.set_limit(content.0.limit().saturating_add(padding(size)));
        io::copy(&mut content, &mut io::sink())?;
    }
}

/// Fails if the stream ends before the limit.
struct Exact<R>(io::Take<R>);

impl<R: Read> Read for Exact<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.0.read(buffer)? {
            0 if self.0.limit() > 0 && !buffer.is_empty() => Err(NoMember::CutShort.into()),
            count => Ok(count),
        }
    }
}

/// A tar stream that the tar crate reads correctly.
///
/// A name with a line feed becomes a GNU name, and other records with one are dropped. Anything
/// that is not a tar passes unchanged, for that crate to refuse.
#[derive(Debug)]
pub struct Normalized<R> {
    from: R,
    headers: Cursor<Vec<u8>>,
    /// How many bytes come before the next header.
    content: u64,
}

impl<R: Read> Normalized<R> {
    /// Reads no further ahead than one member's headers.
    pub fn new(from: R) -> Self {
        Self { from, headers: Cursor::default(), content: 0 }
    }

    fn next_headers(&mut self) -> io::Result<Vec<u8>> {
        let mut raw = Vec::new();
        self.content = u64::MAX;
        let Ok(mut member) = Member::read(&mut self.from, &mut raw)? else { return Ok(raw) };
        // The map of a sparse file may go on in more blocks. Such a tar has no extended headers.
        if !member.kind().is_gnu_sparse() {
            self.content = member.size.saturating_add(padding(member.size));
        }
        if !member.has_line_feed {
            return Ok(raw);
        }
        member.records.retain(|record| !member::holds_line_feed(record));
        let mut tar = Builder::new(Vec::new());
        member.write_with(true, &mut tar, io::empty())?;
        Ok(std::mem::take(tar.get_mut()))
    }
}

impl<R: Read> Read for Normalized<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            match self.headers.read(buffer)? {
                0 if !buffer.is_empty() => {}
                count => return Ok(count),
            }
            if self.content > 0 {
                let count = (&mut self.from).take(self.content).read(buffer)?;
                self.content -= count as u64;
                return Ok(count);
            }
            self.headers = Cursor::new(self.next_headers()?);
        }
    }
}
