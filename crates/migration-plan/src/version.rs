//! Ordering files by the versions in their names.

use std::collections::BTreeMap;

use crate::file::Source;
use crate::{Cause, Error};

/// A number of any length, which sorts by its value.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Number(usize, String);

impl Number {
    pub(crate) fn new(text: &str) -> Option<Self> {
        let digits = text.trim_start_matches('0');
        let is_number = !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
        is_number.then(|| Self(digits.len(), digits.into()))
    }

    pub(crate) fn is_zero(&self) -> bool {
        self.0 == 0
    }
}

/// Leaves out those that have no version, and refuses two with the same.
pub(crate) fn in_version_order<'a, V: Ord>(
    sources: &[Source<'a>],
    version: impl Fn(&Source<'a>) -> Option<V>,
) -> Result<Vec<Source<'a>>, Error> {
    let mut ordered = BTreeMap::new();
    for source in sources {
        if let Some(other) = version(source).and_then(|it| ordered.insert(it, source.clone())) {
            return Err(Cause::SameVersion(other.name).of(&source.name));
        }
    }
    Ok(ordered.into_values().collect())
}

pub(crate) fn sorted<T, K: Ord>(mut items: Vec<T>, key: impl Fn(&T) -> K) -> Vec<T> {
    items.sort_by_cached_key(key);
    items
}
