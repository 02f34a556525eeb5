//! The values that a migration can ask for, and goose's way of asking.

use std::collections::BTreeMap;
use std::fmt;

use crate::Cause;

#[derive(Clone, Default)]
pub(crate) struct Variables(pub(crate) BTreeMap<String, String>);

/// Without their values, which may be passwords.
impl fmt::Debug for Variables {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.0.keys()).finish()
    }
}

impl Variables {
    /// Puts in `$NAME`, `${NAME}`, `${NAME-default}`, `${NAME:-default}` and `${NAME?message}`.
    ///
    /// A variable without a value is an error, where goose would silently put in nothing.
    pub(crate) fn expand(&self, line: &[u8]) -> Result<Vec<u8>, Cause> {
        let mut rest = str::from_utf8(line).map_err(|_| Cause::NotText)?;
        let unsupported = |what: &str| Cause::Unsupported(format!("`{what}` under `ENVSUB ON`"));
        let mut expanded = String::new();
        while let Some((before, after)) = rest.split_once('$') {
            expanded += before;
            if before.ends_with('\\') || after.starts_with('$') {
                return Err(unsupported(if after.starts_with('$') { "$$" } else { "\\$" }));
            }
            let (expression, tail) = match after.strip_prefix('{') {
                Some(inner) => inner.split_once('}').ok_or(Cause::Unclosed("`${`"))?,
                None if after.starts_with(char::is_alphabetic) => split_name(after),
                None => {
                    expanded.push('$');
                    rest = after;
                    continue;
                }
            };
            let (name, operation) = split_name(expression);
            let value = self.0.get(name).map(String::as_str);
            let value = match operation.as_bytes() {
                [] | [b'?', ..] => value,
                _ if operation.contains('$') => return Err(unsupported(expression)),
                [b'-', ..] => value.or(Some(&operation[1..])),
                [b':', b'-', ..] => value.filter(|it| !it.is_empty()).or(Some(&operation[2..])),
                _ => return Err(unsupported(expression)),
            };
            expanded += value.ok_or_else(|| Cause::NoValue(name.into()))?;
            rest = tail;
        }
        Ok((expanded + rest).into())
    }
}

fn split_name(text: &str) -> (&str, &str) {
    text.split_at(text.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(text.len()))
}
