//! Which files count as drafts.

use wildmatch::WildMatch;

use crate::Options;
use crate::mount::within;
use crate::script::quote;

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
