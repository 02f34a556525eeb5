//! The stored form of each record: JSON with a format version.
//!
//! The stored types refuse unknown keys, because an ignored key could be a security setting.

pub(crate) mod config;
mod history;
mod key;
mod network;
pub(crate) mod records;

use std::fmt::Display;
use std::str::FromStr;

pub use key::spec_key;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::error::FormatError;

/// The format that is written, and the newest that is read.
pub const FORMAT_VERSION: u32 = 3;

/// The largest record, in bytes.
pub const RECORD_LIMIT: usize = 4 << 20;

/// A record that has a stored form.
pub trait Stored: Sized {
    /// The bytes to store.
    fn encode(&self) -> Result<Vec<u8>, FormatError>;

    /// Reads what this or an earlier release stored, and validates every value.
    fn decode(bytes: &[u8]) -> Result<Self, FormatError>;
}

/// The cause may quote an archive from elsewhere, which must not drive a terminal or flood it.
pub(crate) fn damaged(cause: impl Display) -> FormatError {
    const SHOWN_CHARS: usize = 1000;
    let visible = |c: char| if c.is_control() { char::REPLACEMENT_CHARACTER } else { c };
    FormatError::Damaged(cause.to_string().chars().take(SHOWN_CHARS).map(visible).collect())
}

/// The bytes to store, once they are known to read back. Public fields can hold what no record may.
pub(crate) fn encode_readable<T: Stored>(record: &T) -> Result<Vec<u8>, FormatError> {
    let bytes = record.encode()?;
    T::decode(&bytes).map(|_| bytes)
}

/// Reads JSON that is within the limit, with or without a byte order mark.
pub(crate) fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, FormatError> {
    if bytes.len() > RECORD_LIMIT {
        return Err(FormatError::TooLarge);
    }
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    serde_json::from_slice(bytes).map_err(damaged)
}

pub(crate) fn to_json(stored: &impl Serialize) -> Result<Vec<u8>, FormatError> {
    let mut bytes = serde_json::to_vec_pretty(stored).map_err(damaged)?;
    bytes.push(b'\n');
    if bytes.len() > RECORD_LIMIT { Err(FormatError::TooLarge) } else { Ok(bytes) }
}

fn format_of(bytes: &[u8]) -> Result<u32, FormatError> {
    #[derive(Deserialize)]
    struct Header {
        format: u32,
    }

    match parse::<Header>(bytes)?.format {
        0 => Err(damaged("there is no format 0")),
        known @ 1..=FORMAT_VERSION => Ok(known),
        newer => Err(FormatError::Newer(newer)),
    }
}

pub(crate) fn from_json<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, FormatError> {
    format_of(bytes).and_then(|_| parse(bytes))
}

/// A value that is stored as the text that users type, and is validated as that is.
pub(crate) struct Text<T>(pub(crate) T);

impl<T: Display> Serialize for Text<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&self.0)
    }
}

impl<'de, T: FromStr<Err: Display>> Deserialize<'de> for Text<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map(Self).map_err(serde::de::Error::custom)
    }
}

fn texts<T: Clone>(values: &[T]) -> Vec<Text<T>> {
    values.iter().cloned().map(Text).collect()
}

fn values<T>(texts: Vec<Text<T>>) -> Vec<T> {
    texts.into_iter().map(value).collect()
}

fn value<T>(text: Text<T>) -> T {
    text.0
}
