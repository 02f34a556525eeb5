//! The guest's answer: NUL-ended keys and values, in base64, on lines that carry a marker.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use crate::script::nonce_text;
use crate::{Error, Reply};

const MAX_BYTES: usize = 64 << 20;

/// Each field and each outbox record takes far more memory than the few bytes that can spell it.
pub(crate) const MAX_ENTRIES: usize = 200_000;
pub(crate) const TOO_MANY: Error = Error::TooLarge("200,000 files or records");

#[derive(Debug)]
pub(crate) struct Frame(Vec<(String, Vec<u8>)>);

impl Frame {
    /// Picks the frame out of whatever else was printed. A refusal in it becomes the error.
    pub(crate) fn read(reply: Reply<'_>, nonce: u64) -> Result<Self, Error> {
        let output = reply.map_err(|problem| Error::Unreadable(problem.into()))?;
        if output.len() > MAX_BYTES {
            return Err(Error::TooLarge("64 MiB"));
        }
        let output = String::from_utf8_lossy(output);
        let bytes = unwrap_lines(&output, &marker(nonce)).unwrap_or_default();
        if bytes.iter().filter(|byte| **byte == 0).count() > 2 * MAX_ENTRIES {
            return Err(TOO_MANY);
        }
        let frame = Self::split(&bytes).ok_or_else(|| unreadable(&output, nonce))?;
        let detail = frame.text("detail").unwrap_or_default();
        match frame.text("error").as_deref() {
            None => Ok(frame),
            Some("token") => Err(Error::Token),
            Some("binary") => Err(Error::Binary(detail)),
            Some("already-running") => Err(Error::AlreadyRunning),
            Some("foreign-mirror") => Err(Error::ForeignMirror(detail)),
            Some("replaced") => Err(Error::Replaced),
            Some("daemon") => Err(Error::Daemon(detail)),
            Some("not-running") => Err(Error::NotRunning),
            Some(_) => Err(Error::Guest(detail)),
        }
    }

    fn split(bytes: &[u8]) -> Option<Self> {
        let mut parts = bytes.strip_suffix(b"\0")?.split(|byte| *byte == 0);
        let mut fields = Vec::new();
        while let Some(key) = parts.next() {
            fields.push((String::from_utf8(key.into()).ok()?, parts.next()?.into()));
        }
        // Without its last field the frame was cut short, and a draft could be missing from it.
        fields.pop().filter(|(key, _)| key == "end").map(|_| Self(fields))
    }

    pub(crate) fn fields(&self) -> impl Iterator<Item = (&str, &[u8])> {
        self.0.iter().map(|(key, value)| (key.as_str(), value.as_slice()))
    }

    pub(crate) fn all(&self, wanted: &str) -> impl Iterator<Item = &[u8]> {
        self.fields().filter(move |(key, _)| *key == wanted).map(|(_, value)| value)
    }

    pub(crate) fn text(&self, key: &str) -> Option<String> {
        self.all(key).next().map(|value| String::from_utf8_lossy(value).trim_end().into())
    }
}

fn unwrap_lines(output: &str, marker: &str) -> Option<Vec<u8>> {
    let lines = output.lines().filter_map(|line| line.split_once(marker));
    BASE64_STANDARD.decode(lines.map(|(_, data)| data.trim_end()).collect::<String>()).ok()
}

fn marker(nonce: u64) -> String {
    format!("relay-{}:", nonce_text(nonce))
}

pub(crate) fn unreadable(output: &str, nonce: u64) -> Error {
    let marker = marker(nonce);
    let other =
        output.lines().filter(|line| !line.contains(&marker)).collect::<Vec<_>>().join("\n");
    let tail = other[other.ceil_char_boundary(other.len().saturating_sub(1000))..].trim();
    Error::Unreadable(
        if tail.is_empty() { "the answer is missing or cut short" } else { tail }.into(),
    )
}

/// What the guest would print for `fields`.
#[cfg(test)]
pub(crate) fn print(nonce: u64, fields: &[(&str, &str)]) -> Vec<u8> {
    let body: String = fields.iter().map(|(key, value)| format!("{key}\0{value}\0")).collect();
    let encoded = BASE64_STANDARD.encode(body + "end\0\0");
    let line = |data| [marker(nonce).as_bytes(), data, b"\n"].concat();
    encoded.as_bytes().chunks(76).flat_map(line).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn survives_a_terminal_and_other_output() {
        let log = "x".repeat(300);
        let printed = String::from_utf8(print(1, &[("log", &log)])).unwrap();
        let noisy =
            [b"motd \xff", printed.replace('\n', "\r\nnoise\r\n").as_bytes(), &print(2, &[])]
                .concat();
        assert_eq!(Frame::read(Ok(&noisy), 1).unwrap().text("log"), Some(log));
    }

    #[test]
    fn an_answer_past_a_limit_is_refused() {
        let crowd = print(1, &vec![("", ""); MAX_ENTRIES]);
        assert_eq!(Frame::read(Ok(&crowd), 1).unwrap_err(), TOO_MANY);
        let long = vec![0; MAX_BYTES + 1];
        assert_eq!(Frame::read(Ok(&long), 1).unwrap_err(), Error::TooLarge("64 MiB"));
    }

    #[test]
    fn no_part_of_a_frame_passes_for_the_whole() {
        let printed = print(1, &[("file", &"x".repeat(100)), ("acked", "{}"), ("failed", "")]);
        for length in 0..printed.len() - 1 {
            assert!(matches!(Frame::read(Ok(&printed[..length]), 1), Err(Error::Unreadable(_))));
        }
    }
}
