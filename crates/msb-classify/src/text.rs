//! Undoes what terminals and editors add to msb's output.

use std::sync::LazyLock;

use regex::Regex;

/// How many bytes of an error's text are looked at, counted from its end.
pub const INPUT_LIMIT: usize = 1 << 20;

pub(crate) const BOM: char = '\u{feff}';

/// Colour and cursor sequences, hyperlinks and titles, and byte order marks.
static INVISIBLE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)|\x{feff}")
        .expect("the pattern is valid")
});

/// The last [`INPUT_LIMIT`] bytes.
pub(crate) fn tail(text: &str) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(INPUT_LIMIT))..]
}

/// The [`tail`] without a line that the limit cuts, whose remainder could be a quoted path that
/// reads like an error.
pub(crate) fn last_lines(text: &str) -> &str {
    let kept = tail(text);
    let dropped = &text[..text.len() - kept.len()];
    if dropped.is_empty() || dropped.ends_with('\n') {
        return kept;
    }
    kept.split_once('\n').map_or("", |(_, whole_lines)| whole_lines)
}

/// The visible text, with `\n` as its only control character.
pub(crate) fn clean(text: &str) -> String {
    INVISIBLE
        .replace_all(text, "")
        .lines()
        .flat_map(|line| line.trim_end_matches('\r').chars().chain(['\n']))
        .map(|character| match character {
            // A spinner redraws its line after a lone carriage return.
            '\n' | '\r' => '\n',
            '\t' => ' ',
            _ if character.is_control() => char::REPLACEMENT_CHARACTER,
            _ => character,
        })
        .collect()
}

pub(crate) fn one_line(cleaned: &str) -> String {
    let lines: Vec<_> = cleaned.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    lines.join(" ")
}
