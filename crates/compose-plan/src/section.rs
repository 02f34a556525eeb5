//! Reading one JSON object so that no key is passed over in silence.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fmt;
use std::fmt::Display;
use std::str::FromStr;

use sandbox_spec::SpecError;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

#[derive(Default)]
pub(crate) struct Remarks {
    pub(crate) notes: RefCell<Vec<Remark>>,
    pub(crate) refusals: RefCell<Vec<Remark>>,
}

impl Remarks {
    pub(crate) fn note(&self, key: String, reason: impl Display) {
        self.notes.borrow_mut().push(Remark { key, reason: reason.to_string() });
    }

    pub(crate) fn refuse(&self, key: String, reason: impl Display) {
        self.refusals.borrow_mut().push(Remark { key, reason: reason.to_string() });
    }
}

/// The keys of an object that nobody has read yet. Those left when it is dropped are refused.
pub(crate) struct Section<'a> {
    path: String,
    keys: Map<String, Value>,
    remarks: &'a Remarks,
}

impl<'a> Section<'a> {
    pub(crate) fn root(keys: Map<String, Value>, remarks: &'a Remarks) -> Self {
        Self { path: String::new(), keys, remarks }
    }

    /// An empty `key` stands for the object itself.
    fn path_of(&self, key: &str) -> String {
        let dot = if self.path.is_empty() || key.is_empty() { "" } else { "." };
        format!("{}{dot}{key}", self.path)
    }

    pub(crate) fn note(&self, key: &str, reason: impl Display) {
        self.remarks.note(self.path_of(key), reason);
    }

    pub(crate) fn refuse(&self, key: &str, reason: impl Display) {
        self.remarks.refuse(self.path_of(key), reason);
    }

    /// Takes the key, and tells whether it asked for anything.
    pub(crate) fn is_set(&mut self, key: &str) -> bool {
        self.keys.remove(key).is_some_and(|value| !is_blank(&value))
    }

    pub(crate) fn note_if_set(&mut self, keys: &[&str], reason: &str) {
        for key in keys {
            if self.is_set(key) {
                self.note(key, reason);
            }
        }
    }

    pub(crate) fn refuse_if_set(&mut self, keys: &[&str], reason: &str) {
        for key in keys {
            if self.is_set(key) {
                self.refuse(key, reason);
            }
        }
    }

    /// For keys that change nothing here.
    pub(crate) fn skip(&mut self, keys: &[&str]) {
        self.keys.retain(|key, _| !keys.contains(&key.as_str()));
    }

    /// For an object that has been refused as a whole.
    pub(crate) fn skip_rest(&mut self) {
        self.keys.clear();
    }

    /// The value, or else a refusal of the key.
    pub(crate) fn accept<T>(&self, key: &str, value: Result<T, impl Display>) -> Option<T> {
        value.map_err(|cause| self.refuse(key, cause)).ok()
    }

    pub(crate) fn take<T: DeserializeOwned>(&mut self, key: &str) -> Option<T> {
        let value = self.keys.remove(key).filter(|value| !value.is_null())?;
        self.accept(key, serde_json::from_value(value))
    }

    pub(crate) fn take_or_default<T: DeserializeOwned + Default>(&mut self, key: &str) -> T {
        self.take(key).unwrap_or_default()
    }

    /// Releases of Compose differ in which numbers they put in quotes.
    pub(crate) fn text(&mut self, key: &str) -> Option<String> {
        match self.take(key)? {
            Value::String(text) => Some(text).filter(|text| !text.is_empty()),
            other => Some(other.to_string()),
        }
    }

    pub(crate) fn parse<T: FromStr<Err: Display>>(&mut self, key: &str) -> Option<T> {
        let text = self.text(key)?;
        self.accept(key, text.parse())
    }

    /// Like [`Section::parse`], for a key that must be there.
    pub(crate) fn require<T: FromStr<Err = SpecError>>(&mut self, key: &str) -> Option<T> {
        let text = self.text(key).unwrap_or_default();
        self.accept(key, text.parse())
    }

    pub(crate) fn parse_each<T: FromStr<Err: Display>>(&mut self, key: &str) -> Vec<T> {
        let texts: Vec<String> = self.take_or_default(key);
        texts.iter().filter_map(|text| self.accept(key, text.parse())).collect()
    }

    fn child(&self, key: &str, keys: Option<Map<String, Value>>) -> Self {
        Self { path: self.path_of(key), keys: keys.unwrap_or_default(), remarks: self.remarks }
    }

    pub(crate) fn optional(&mut self, key: &str) -> Option<Self> {
        self.take(key).map(|keys| self.child(key, Some(keys)))
    }

    /// An absent object reads as an empty one.
    pub(crate) fn section(&mut self, key: &str) -> Self {
        self.optional(key).unwrap_or_else(|| self.child(key, None))
    }

    /// A list of objects.
    pub(crate) fn list(&mut self, key: &str) -> Vec<Self> {
        let items: Vec<_> = self.take_or_default(key);
        let child = |(index, keys)| self.child(&format!("{key}[{index}]"), keys);
        items.into_iter().enumerate().map(child).collect()
    }

    /// An object of objects, by name.
    pub(crate) fn named(&mut self, key: &str) -> Vec<(String, Self)> {
        let items: BTreeMap<String, _> = self.take_or_default(key);
        let child = |(name, keys): (String, _)| {
            let section = self.child(&format!("{key}.{name}"), keys);
            (name, section)
        };
        items.into_iter().map(child).collect()
    }
}

impl Drop for Section<'_> {
    fn drop(&mut self) {
        for (key, value) in &self.keys {
            if !key.starts_with("x-") && !is_blank(value) {
                self.refuse(key, "a sandbox has no such setting; take it out");
            }
        }
    }
}

fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null | Value::Bool(false) => true,
        Value::Array(items) => items.is_empty(),
        Value::Object(keys) => keys.is_empty(),
        _ => false,
    }
}

/// What there is to say about one key.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Remark {
    /// Its path, such as `services.db.restart`.
    pub key: String,
    /// The reason, and for a refusal the way out.
    pub reason: String,
}

impl Display for Remark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.key, self.reason)
    }
}

/// A null is a variable that the caller's environment does not have either.
pub(crate) fn read_pairs(
    keys: &mut Section<'_>,
    key: &str,
    mut set: impl FnMut(&str, &str) -> Result<(), SpecError>,
) {
    for (name, value) in keys.take_or_default::<BTreeMap<String, Option<String>>>(key) {
        if let Some(value) = value {
            keys.accept(key, set(&name, &value));
        }
    }
}
