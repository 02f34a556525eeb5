//! A file's content, without what an editor or a checkout did to it.

use crate::{Cause, Error};

/// A file, or a piece of SQL.
#[derive(Debug, Clone)]
pub struct File {
    path: String,
    content: Content,
}

#[derive(Debug, Clone)]
enum Content {
    Text(Vec<u8>),
    /// What `pg_dump` writes in its custom or tar format.
    Archive(Vec<u8>),
    Unusable(Cause),
}

/// A file that was chosen to run.
#[derive(Clone)]
pub(crate) struct Source<'a> {
    /// What an error calls it.
    pub(crate) name: String,
    pub(crate) file: &'a File,
}

impl File {
    /// The path of a file in a folder is relative to that folder, with `/` between its parts.
    pub fn new(path: impl Into<String>, bytes: impl Into<Vec<u8>>) -> Self {
        let bytes = bytes.into();
        let content = if bytes.starts_with(b"PGDMP") || bytes.starts_with(b"toc.dat\0") {
            Content::Archive(bytes)
        } else if bytes.starts_with(b"\x1f\x8b") {
            Content::Unusable(Cause::Compressed)
        } else {
            match without_mark(bytes).filter(|text| !text.contains(&0)) {
                Some(text) => Content::Text(with_line_feeds(text)),
                None => Content::Unusable(Cause::NotText),
            }
        };
        Self { path: path.into(), content }
    }

    /// Whether a plan reads a file of this name in a folder. Of the others, only the path counts.
    pub fn is_read(name: &str) -> bool {
        let name = name.to_lowercase();
        name.ends_with(".sql") || name.ends_with(".sql.conf") || name == "metadata.toml"
    }

    pub(crate) fn path(&self) -> &str {
        &self.path
    }

    pub(crate) fn base_name(&self) -> &str {
        self.path.rsplit(['/', '\\']).next().unwrap_or_default()
    }

    pub(crate) fn is_sql(&self) -> bool {
        self.path.to_lowercase().ends_with(".sql")
    }

    pub(crate) fn archive(&self) -> Option<&[u8]> {
        if let Content::Archive(bytes) = &self.content { Some(bytes) } else { None }
    }

    /// Empty if it is not text.
    pub(crate) fn text(&self) -> &[u8] {
        if let Content::Text(text) = &self.content { text } else { b"" }
    }

    /// Whether this file of settings has the line `key = false`.
    pub(crate) fn turns_off(&self, key: &str) -> bool {
        String::from_utf8_lossy(self.text()).lines().any(|line| {
            let setting = line.split('#').next().and_then(|it| it.split_once('='));
            setting.is_some_and(|(name, value)| name.trim() == key && value.trim() == "false")
        })
    }
}

impl<'a> Source<'a> {
    pub(crate) fn text(&self) -> Result<&'a [u8], Error> {
        match &self.file.content {
            Content::Text(text) => Ok(text),
            Content::Archive(_) => Err(Cause::NotText.of(&self.name)),
            Content::Unusable(cause) => Err(cause.clone().of(&self.name)),
        }
    }
}

/// Each line with its line feed, if it has one.
pub(crate) fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split_inclusive(|byte| *byte == b'\n')
}

pub(crate) fn count_line_feeds(text: &[u8]) -> usize {
    text.iter().filter(|byte| **byte == b'\n').count()
}

/// Drops a byte order mark, and turns the UTF-16 that one announces into UTF-8.
fn without_mark(bytes: Vec<u8>) -> Option<Vec<u8>> {
    let utf16 = |text: &[u8], unit: fn([u8; 2]) -> u16| {
        let (pairs, []) = text.as_chunks() else { return None };
        let units: Vec<_> = pairs.iter().copied().map(unit).collect();
        String::from_utf16(&units).ok().map(String::into_bytes)
    };
    match &bytes[..] {
        [0xEF, 0xBB, 0xBF, text @ ..] => Some(text.to_vec()),
        [0xFF, 0xFE, text @ ..] => utf16(text, u16::from_le_bytes),
        [0xFE, 0xFF, text @ ..] => utf16(text, u16::from_be_bytes),
        _ => Some(bytes),
    }
}

/// Makes a file whose lines all end in CRLF fill in the same data as its twin with LF.
///
/// Where only some do, they are data, as in a dump of text that holds them.
fn with_line_feeds(sql: Vec<u8>) -> Vec<u8> {
    if lines(&sql).any(|line| line.ends_with(b"\n") && !line.ends_with(b"\r\n")) {
        return sql;
    }
    let parts = lines(&sql).flat_map(|line| match line.strip_suffix(b"\r\n") {
        Some(text) => [text, b"\n"],
        None => [line, b""],
    });
    parts.collect::<Vec<_>>().concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sql(bytes: &[u8]) -> Option<Vec<u8>> {
        Source { name: String::new(), file: &File::new("", bytes) }.text().ok().map(Vec::from)
    }

    #[test]
    fn each_way_of_saving_a_file_gives_the_same_sql() {
        let (plain, windows) = ("select 'é\n';\n\\.", "\u{feff}select 'é\r\n';\r\n\\.");
        let little: Vec<_> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let big: Vec<_> = windows.encode_utf16().flat_map(u16::to_be_bytes).collect();
        for saved in [plain.as_bytes(), windows.as_bytes(), &little, &big] {
            assert_eq!(sql(saved).unwrap(), plain.as_bytes());
        }
        for kept in [&b"select 'a\r\nb';\n"[..], b"", b"select '\xE9';"] {
            assert_eq!(sql(kept).unwrap(), kept);
        }
        for refused in [&little[2..], &little[..5], b"\xFF\xFE\x00\xD8", b"PGDMP\x01\x00"] {
            assert_eq!(sql(refused), None);
        }
    }
}
