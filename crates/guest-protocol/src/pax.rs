//! The extended headers of a tar, which hold the names that are long or not ASCII.

use std::io::{self, Cursor, Read};

use tar::{Builder, EntryType, Header};

/// The most that an extended header may hold. It is Docker's own limit.
pub const LIMIT: u64 = 1 << 20;

const BLOCK: u64 = 512;

/// The keys and values in an extended header, or `None` if it is malformed.
///
/// Each record is `LENGTH KEY=VALUE` and a line feed, and its length counts all of that.
pub fn records(mut bytes: &[u8]) -> Option<Vec<(String, Vec<u8>)>> {
    let mut records = Vec::new();
    while !bytes.is_empty() {
        let space = bytes.iter().position(|byte| *byte == b' ')?;
        let (record, rest) = bytes.split_at_checked(number(&bytes[..space])?.try_into().ok()?)?;
        let pair = record.get(space + 1..)?.strip_suffix(b"\n")?;
        let equals = pair.iter().position(|byte| *byte == b'=')?;
        let key = str::from_utf8(&pair[..equals]).ok()?.to_owned();
        records.push((key, pair[equals + 1..].to_vec()));
        bytes = rest;
    }
    Some(records)
}

/// A value that is a decimal number.
pub fn number(digits: &[u8]) -> Option<u64> {
    str::from_utf8(digits).ok()?.parse().ok()
}

/// A tar stream that the tar crate reads right.
///
/// That crate splits an extended header at each line feed, so a name that holds one silently
/// becomes its shortened ASCII form. This rewrites such a name as a GNU long name, and drops other
/// records with a line feed. What is no tar passes unchanged, for that crate to refuse.
#[derive(Debug)]
pub struct Mended<R> {
    from: R,
    headers: Cursor<Vec<u8>>,
    /// How many bytes come before the next header.
    content: u64,
    /// The next member's size, if an extended header gave it.
    size: Option<u64>,
}

impl<R: Read> Mended<R> {
    /// Reads no further ahead than one header.
    pub fn new(from: R) -> Self {
        Self { from, headers: Cursor::default(), content: 0, size: None }
    }

    fn next_headers(&mut self) -> io::Result<Vec<u8>> {
        let block = self.read_up_to(BLOCK)?;
        self.content = u64::MAX;
        let Some(header) = (block.len() as u64 == BLOCK).then(|| Header::from_byte_slice(&block))
        else {
            return Ok(block);
        };
        let Ok(size) = header.entry_size() else { return Ok(block) };
        match header.entry_type() {
            EntryType::XHeader if size <= LIMIT => {
                let extension = self.read_up_to(padded(size))?;
                if let Some(records) = extension.get(..size as usize).and_then(records) {
                    self.content = 0;
                    return self.rewrite(&records);
                }
                return Ok([block, extension].concat());
            }
            // Its map may go on in more blocks. A tar that has one has no extended names.
            EntryType::GNUSparse => {}
            EntryType::GNULongName | EntryType::GNULongLink => self.content = padded(size),
            _ => self.content = padded(self.size.take().unwrap_or(size)),
        }
        Ok(block)
    }

    fn rewrite(&mut self, records: &[(String, Vec<u8>)]) -> io::Result<Vec<u8>> {
        let (mut tar, mut kept) = (Builder::new(Vec::new()), Vec::new());
        for (key, value) in records {
            match (key.as_str(), value.contains(&b'\n')) {
                ("path", true) => append_long(&mut tar, EntryType::GNULongName, value)?,
                ("linkpath", true) => append_long(&mut tar, EntryType::GNULongLink, value)?,
                (key, false) if !key.contains('\n') => kept.push((key, &value[..])),
                _ => {}
            }
        }
        self.size = kept.iter().find(|(key, _)| *key == "size").and_then(|(_, size)| number(size));
        tar.append_pax_extensions(kept)?;
        Ok(std::mem::take(tar.get_mut()))
    }

    fn read_up_to(&mut self, count: u64) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        (&mut self.from).take(count).read_to_end(&mut bytes).map(|_| bytes)
    }
}

impl<R: Read> Read for Mended<R> {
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

fn padded(size: u64) -> u64 {
    size.saturating_add(size.wrapping_neg() % BLOCK)
}

fn append_long(tar: &mut Builder<Vec<u8>>, kind: EntryType, name: &[u8]) -> io::Result<()> {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_size(name.len() as u64);
    header.set_cksum();
    tar.append(&header, name)
}
