//! Which files count as drafts.

use wildmatch::WildMatch;

use crate::Options;
use crate::mount::within;
use crate::text::quote;

pub(crate) fn is_draft(options: &Options, remote_path: &str) -> bool {
    let name = remote_path.rsplit('/').next().unwrap_or_default();
    options.draft_folders.iter().any(|folder| within(remote_path, folder))
        && options.draft_patterns.iter().any(|pattern| WildMatch::new(pattern).matches(name))
}

/// A `find`, to run in the mounted folder, that yields at least every draft.
///
/// What `find` reads differently from [`is_draft`] is widened to `*`; the host narrows it again.
pub(crate) fn find_command(options: &Options) -> String {
    let folder = |folder: &String| quote(&format!(".{}", folder.trim_end_matches('/')));
    let name =
        |pattern: &String| format!("-name {}", quote(&pattern.replace(['?', '[', '\\'], "*")));
    format!(
        r"find {} -name .relay -prune -o -type f \( {} \)",
        options.draft_folders.iter().map(folder).collect::<Vec<_>>().join(" "),
        options.draft_patterns.iter().map(name).collect::<Vec<_>>().join(" -o "),
    )
}

/// The shell functions `only_drafts` and `outside_roots`, which filter the lists of `writes.sh`.
pub(crate) fn filters(options: &Options) -> String {
    let below = |folders: &[String]| -> String {
        let pattern =
            |folder: &str| format!("^[^ ]* {}(/|$)", literal(folder.trim_end_matches('/')));
        folders.iter().map(|folder| format!(" -e {}", quote(&pattern(folder)))).collect()
    };
    let name = |pattern: &String| {
        let piece = |c: char| match c {
            '*' => "[^/]*".into(),
            // The guest's grep sees bytes, so it has an expression for one character.
            '?' => "${character}".into(),
            _ => in_double_quotes(&literal(&c.to_string())),
        };
        format!(r#" -e "/{}\$""#, pattern.chars().map(piece).collect::<String>())
    };
    format!(
        "only_drafts() {{\ngrep -E{} | grep -E{}\n}}\noutside_roots() {{\ngrep -vE{}\n}}\n",
        below(&options.draft_folders),
        options.draft_patterns.iter().map(name).collect::<String>(),
        below(&options.roots),
    )
}

/// An extended regular expression for `text` as those lists spell it.
fn literal(text: &str) -> String {
    let escape = |c| match c {
        '\n' => "\u{1}".into(),
        _ if r"\.[()*+?{|^$".contains(c) => format!(r"\{c}"),
        _ => c.to_string(),
    };
    text.chars().map(escape).collect()
}

fn in_double_quotes(text: &str) -> String {
    text.replace('\\', r"\\").replace('"', r#"\""#).replace('$', r"\$").replace('`', r"\`")
}
