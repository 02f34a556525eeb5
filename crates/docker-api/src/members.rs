//! Reading a tar's members, and writing them again under other names, byte for byte.
//!
//! The tar crate's reader will not do: it drops an extended name that holds a line feed, and takes
//! a stream that stops between two members for a whole one.

use std::io::{self, Read, Write};

use guest_protocol::pax;
use tar::{Builder, EntryType, Header};

const BLOCK: u64 = 512;

/// All of a member but its content.
#[derive(Debug, Clone)]
pub(crate) struct Member {
    pub(crate) header: Header,
    pub(crate) path: Vec<u8>,
    /// Empty unless it is a link.
    pub(crate) link: Vec<u8>,
    pub(crate) size: u64,
    /// The other extended records, such as attributes and large ids.
    pub(crate) records: Vec<(String, Vec<u8>)>,
}

/// Reading it gives the content of the member that was last returned.
pub(crate) struct Members<R> {
    from: R,
    unread: u64,
    padding: u64,
}

impl<R: Read> Members<R> {
    pub(crate) fn new(from: R) -> Self {
        Self { from, unread: 0, padding: 0 }
    }

    /// `None` only at the mark that ends a tar, after which the stream has been read to its end.
    pub(crate) fn next(&mut self) -> io::Result<Option<Member>> {
        let mut records = Vec::new();
        loop {
            let Some(header) = self.header()? else { return Ok(None) };
            let size = header.entry_size()?;
            match header.entry_type() {
                EntryType::XHeader => {
                    let malformed = || damaged("an extended header is malformed");
                    records.extend(pax::records(&self.extension(size)?).ok_or_else(malformed)?);
                }
                EntryType::GNULongName => records.push(("path".into(), self.long_name(size)?)),
                EntryType::GNULongLink => records.push(("linkpath".into(), self.long_name(size)?)),
                _ => {
                    let member = Member::of(header, records)?;
                    self.expect(member.size);
                    return Ok(Some(member));
                }
            }
        }
    }

    fn header(&mut self) -> io::Result<Option<Header>> {
        self.unread = self.unread.saturating_add(std::mem::take(&mut self.padding));
        io::copy(self, &mut io::sink())?;
        let mut header = Header::new_old();
        self.expect(BLOCK);
        self.read_exact(header.as_mut_bytes())?;
        if header.as_bytes().iter().all(|byte| *byte == 0) {
            let rest = io::copy(&mut self.from, &mut io::sink())?;
            return if rest < BLOCK { Err(cut_short()) } else { Ok(None) };
        }
        let mut summed = header.clone();
        summed.set_cksum();
        match header.cksum().ok() == summed.cksum().ok() {
            true => Ok(Some(header)),
            false => Err(damaged("a header does not match its checksum")),
        }
    }

    fn expect(&mut self, size: u64) {
        (self.unread, self.padding) = (size, size.wrapping_neg() % BLOCK);
    }

    fn extension(&mut self, size: u64) -> io::Result<Vec<u8>> {
        if size > pax::LIMIT {
            return Err(damaged("an extended header is over the limit of 1 MiB"));
        }
        let mut bytes = Vec::new();
        self.expect(size);
        self.read_to_end(&mut bytes).map(|_| bytes)
    }

    fn long_name(&mut self, size: u64) -> io::Result<Vec<u8>> {
        Ok(self.extension(size)?.into_iter().take_while(|byte| *byte != 0).collect())
    }
}

impl<R: Read> Read for Members<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = (&mut self.from).take(self.unread).read(buffer)?;
        if count == 0 && self.unread > 0 && !buffer.is_empty() {
            return Err(cut_short());
        }
        self.unread -= count as u64;
        Ok(count)
    }
}

impl Member {
    fn of(header: Header, mut records: Vec<(String, Vec<u8>)>) -> io::Result<Self> {
        let mut take = |key| records.extract_if(.., |(name, _)| name == key).last().map(|it| it.1);
        let path = take("path").unwrap_or_else(|| header.path_bytes().into_owned());
        let link = take("linkpath").or_else(|| Some(header.link_name_bytes()?.into_owned()));
        let size = match take("size") {
            Some(digits) => {
                pax::number(&digits).ok_or_else(|| damaged("a size is not a number"))?
            }
            None => header.entry_size()?,
        };
        Ok(Self { header, path, link: link.unwrap_or_default(), size, records })
    }

    pub(crate) fn empty_file(path: Vec<u8>) -> Self {
        Self { header: plain_header(0), path, link: Vec::new(), size: 0, records: Vec::new() }
    }

    pub(crate) fn kind(&self) -> EntryType {
        self.header.entry_type()
    }

    pub(crate) fn write(&self, to: &mut Builder<impl Write>, content: impl Read) -> io::Result<()> {
        let mut header = self.header.clone();
        let mut records: Vec<_> = self.records.iter().map(|(key, it)| (&**key, &**it)).collect();
        if let Some(ustar) = header.as_ustar_mut() {
            ustar.prefix.fill(0);
        }
        let old = header.as_old_mut();
        for (key, text, field) in
            [("path", &self.path, &mut old.name), ("linkpath", &self.link, &mut old.linkname)]
        {
            let fits = text.len().min(field.len());
            field.fill(0);
            field[..fits].copy_from_slice(&text[..fits]);
            records.extend((fits < text.len()).then_some((key, &**text)));
        }
        header.set_size(self.size);
        header.set_cksum();
        to.append_pax_extensions(records)?;
        to.append(&header, content)
    }
}

/// The header of a file that root owns, without its name.
pub(crate) fn plain_header(size: u64) -> Header {
    let mut header = Header::new_gnu();
    header.set_size(size);
    header.set_mode(0o600);
    header.set_uid(0);
    header.set_gid(0);
    header.set_mtime(0);
    header
}

fn cut_short() -> io::Error {
    damaged("it is cut short")
}

pub(crate) fn damaged(cause: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, cause.into())
}
