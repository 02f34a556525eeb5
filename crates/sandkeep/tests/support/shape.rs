//! The keys and types of `--json` results, as text to snapshot.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde_json::Value;

/// For each command, the types that were seen at each path.
#[derive(Default)]
pub(crate) struct Shapes(BTreeMap<String, BTreeMap<String, BTreeSet<&'static str>>>);

impl Shapes {
    pub(crate) fn add(&mut self, verb: &str, result: &Value) {
        self.walk(verb, "$", result);
    }

    pub(crate) fn has(&self, verb: &str) -> bool {
        self.0.contains_key(verb)
    }

    fn walk(&mut self, verb: &str, path: &str, value: &Value) {
        let kind = match value {
            Value::Null => "null",
            Value::Bool(_) => "boolean",
            Value::Number(_) => "number",
            Value::String(_) => "string",
            Value::Array(items) => {
                items.iter().for_each(|item| self.walk(verb, &format!("{path}[]"), item));
                "array"
            }
            Value::Object(object) => {
                object
                    .iter()
                    .for_each(|(key, item)| self.walk(verb, &format!("{path}.{key}"), item));
                "object"
            }
        };
        self.0.entry(verb.into()).or_default().entry(path.into()).or_default().insert(kind);
    }
}

impl fmt::Display for Shapes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (verb, paths) in &self.0 {
            writeln!(f, "{verb}")?;
            for (path, kinds) in paths {
                writeln!(f, "  {path}: {}", Vec::from_iter(kinds.iter().copied()).join(" | "))?;
            }
        }
        Ok(())
    }
}
