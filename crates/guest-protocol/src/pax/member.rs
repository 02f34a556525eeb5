//! One member of a tar: reading its headers, and writing it again.

use std::io::{self, Read, Write};

use tar::{Builder, EntryType, Header};

use super::{BLOCK, padding};

/// The most that one member's extended headers may hold. It is Docker's own limit.
const LIMIT: u64 = 1 << 20;

type Records = Vec<(String, Vec<u8>)>;

/// A member of a tar, without its content.
#[derive(Debug, Clone)]
pub struct Member {
    /// Its type, mode, owner and time. The other fields override what this says of them.
    pub header: Header,
    /// Its name.
    pub path: Vec<u8>,
    /// Empty unless it is a link.
    pub link: Vec<u8>,
    /// The length of its content.
    pub size: u64,
    /// The other extended records, such as attributes and large ids.
    pub records: Records,
    /// Whether an extended header held a line feed, which the tar crate misreads.
    pub(super) has_line_feed: bool,
}

/// Why a tar has no next member.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum NoMember {
    /// A block of zeros ends the tar.
    #[error("it has ended")]
    EndMark,
    /// The stream stops between two members, or inside a header.
    #[error("it is cut short")]
    CutShort,
    /// A header is invalid, for this reason.
    #[error("{0}")]
    Damaged(&'static str),
}

impl From<NoMember> for io::Error {
    fn from(cause: NoMember) -> Self {
        Self::new(io::ErrorKind::InvalidData, cause)
    }
}

impl Member {
    /// A file that only root can read.
    pub fn file(path: impl Into<Vec<u8>>, size: u64) -> Self {
        let mut header = Header::new_gnu();
        header.set_entry_type(EntryType::Regular);
        header.set_mode(0o600);
        header.set_uid(0);
        header.set_gid(0);
        let (path, link, records) = (path.into(), Vec::new(), Vec::new());
        Self { header, path, link, size, records, has_line_feed: false }
    }

    /// Reads the headers of the next member, and leaves in `raw` the bytes that it has read.
    pub fn read(mut from: impl Read, raw: &mut Vec<u8>) -> io::Result<Result<Self, NoMember>> {
        raw.clear();
        let (mut records, mut has_line_feed) = (Records::new(), false);
        let damaged = |cause| Ok(Err(NoMember::Damaged(cause)));
        loop {
            let Some(block) = read_more(&mut from, raw, BLOCK)? else {
                return Ok(Err(NoMember::CutShort));
            };
            if block.iter().all(|byte| *byte == 0) {
                return Ok(Err(NoMember::EndMark));
            }
            let header = Header::from_byte_slice(block).clone();
            let mut summed = header.clone();
            summed.set_cksum();
            if header.cksum().ok() != summed.cksum().ok() {
                return damaged("a header does not match its checksum");
            }
            let Ok(size) = header.entry_size() else { return damaged("a size is not a number") };
            let long_key = match header.entry_type() {
                EntryType::XHeader => None,
                EntryType::GNULongName => Some("path"),
                EntryType::GNULongLink => Some("linkpath"),
                _ => return Ok(Self::of(header, size, records, has_line_feed)),
            };
            if size.saturating_add(raw.len() as u64) > LIMIT + BLOCK {
                return damaged("an extended header is over the limit of 1 MiB");
            }
            let Some(padded) = read_more(&mut from, raw, size + padding(size))? else {
                return Ok(Err(NoMember::CutShort));
            };
            let text = &padded[..size as usize];
            if let Some(key) = long_key {
                records
                    .push((key.into(), text.iter().copied().take_while(|it| *it != 0).collect()));
            } else if let Some(more) = parse_records(text) {
                has_line_feed |= more.iter().any(holds_line_feed);
                records.extend(more);
            } else {
                return damaged("an extended header is malformed");
            }
        }
    }

    fn of(
        header: Header,
        size: u64,
        mut records: Records,
        has_line_feed: bool,
    ) -> Result<Self, NoMember> {
        let mut take = |key| records.extract_if(.., |(name, _)| name == key).last().map(|it| it.1);
        let path = take("path").unwrap_or_else(|| header.path_bytes().into_owned());
        let link = take("linkpath").or_else(|| Some(header.link_name_bytes()?.into_owned()));
        let size = take("size").map_or(Some(size), |digits| number(&digits));
        let size = size.ok_or(NoMember::Damaged("a size is not a number"))?;
        Ok(Self { header, path, link: link.unwrap_or_default(), size, records, has_line_feed })
    }

    /// Whether it is a file, a folder, a link or something else.
    pub fn kind(&self) -> EntryType {
        self.header.entry_type()
    }

    /// Writes it with its names byte for byte, which the tar crate's setters would tidy.
    pub fn write(&self, to: &mut Builder<impl Write>, content: impl Read) -> io::Result<()> {
        self.write_with(self.header.as_gnu().is_some(), to, content)
    }

    /// A long name goes into a GNU header if `gnu_names` is set, and otherwise into a record.
    pub(super) fn write_with(
        &self,
        gnu_names: bool,
        to: &mut Builder<impl Write>,
        content: impl Read,
    ) -> io::Result<()> {
        let mut header = self.header.clone();
        let mut records: Vec<_> = self.records.iter().map(|(key, it)| (&**key, &**it)).collect();
        if let Some(ustar) = header.as_ustar_mut() {
            ustar.prefix.fill(0);
        }
        let old = header.as_old_mut();
        for (key, kind, text, field) in [
            ("path", EntryType::GNULongName, &self.path[..], &mut old.name),
            ("linkpath", EntryType::GNULongLink, &self.link[..], &mut old.linkname),
        ] {
            let fits = text.len().min(field.len());
            field.fill(0);
            field[..fits].copy_from_slice(&text[..fits]);
            if fits < text.len() && gnu_names {
                let mut long = Self::file("LongName", text.len() as u64 + 1);
                long.header.set_entry_type(kind);
                long.write(to, &[text, b"\0"].concat()[..])?;
            } else if fits < text.len() {
                records.push((key, text));
            }
        }
        header.set_size(self.size);
        header.set_cksum();
        to.append_pax_extensions(records)?;
        to.append(&header, content)
    }
}

/// Appends `count` bytes to `raw` and returns them, or `None` if the stream has fewer.
fn read_more(from: impl Read, raw: &mut Vec<u8>, count: u64) -> io::Result<Option<&[u8]>> {
    let start = raw.len();
    Ok((from.take(count).read_to_end(raw)? as u64 == count).then(|| &raw[start..]))
}

pub(super) fn holds_line_feed((key, value): &(String, Vec<u8>)) -> bool {
    key.contains('\n') || value.contains(&b'\n')
}

/// Each record is `LENGTH KEY=VALUE` and a line feed, and its length counts all of that.
fn parse_records(mut bytes: &[u8]) -> Option<Records> {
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

fn number(digits: &[u8]) -> Option<u64> {
    str::from_utf8(digits).ok()?.parse().ok()
}
