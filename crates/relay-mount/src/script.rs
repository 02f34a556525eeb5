//! Joins a mount's settings, as quoted shell, to the fixed scripts in `guest/`.

use std::collections::BTreeSet;

use crate::mount::{overlap, within};
use crate::text::{quote, seconds};
use crate::{Mount, Options, drafts, saved};

const COMMON: &str = include_str!("guest/common.sh");
const LIBRARY: [&str; 10] = [
    COMMON,
    include_str!("guest/process.sh"),
    include_str!("guest/mount.sh"),
    include_str!("guest/evidence.sh"),
    include_str!("guest/writes.sh"),
    include_str!("guest/preload.sh"),
    include_str!("guest/start.sh"),
    include_str!("guest/drain.sh"),
    include_str!("guest/counts.sh"),
    include_str!("guest/job.sh"),
];

/// Where the binary's lazy mode applies.
const REPOSITORIES: &str = "/github/repos";

pub(crate) fn assign(variables: &[(&str, &str)]) -> String {
    variables.iter().map(|(name, value)| format!("{name}={}\n", quote(value))).collect()
}

/// A switch, in the form that `[ -n ]` tests.
pub(crate) fn switch(on: bool) -> &'static str {
    if on { "yes" } else { "" }
}

pub(crate) fn nonce_text(nonce: u64) -> String {
    format!("{nonce:016x}")
}

/// The settings and every function, as one script that does nothing by itself.
pub(crate) fn program(mount: &Mount, nonce: u64, staged: Option<&str>) -> String {
    let options = mount.options();
    let number = |duration| seconds(duration).to_string();
    let settings = assign(&[
        ("nonce", &nonce_text(nonce)),
        ("id", &mount.id()),
        ("saved", &saved::write(mount)),
        ("url", &options.url),
        ("workspace", &options.workspace),
        ("dir", &options.dir),
        ("binary", &options.binary),
        ("staged", staged.unwrap_or_default()),
        ("log", options.log.as_deref().unwrap_or_default()),
        ("state_dir", options.state_dir.as_deref().unwrap_or_default()),
        ("replace", switch(options.replace)),
        ("websocket", &options.websocket.to_string()),
        ("lazy_repos", &options.lazy_repos.to_string()),
        ("interval", &number(options.interval)),
        ("idle_timeout", &number(options.idle_timeout)),
        ("deadline", &number(options.sync_deadline)),
        ("flush_timeout", &number(options.flush_timeout)),
        ("outbox_timeout", &(seconds(options.flush_timeout) * 4 / 5).to_string()),
        ("receipt_wait", &number(options.receipt_wait)),
    ]);
    let call = |root: &String| {
        let (key, when) = (mount.state_key(root), first_sync(options, root));
        let parts =
            preload_parts(options, root).into_iter().map(|part| format!(" {}", quote(part)));
        format!("\"$1\" {key} {} {when}{}", quote(root), parts.collect::<String>())
    };
    let each_root = options.roots.iter().map(call).collect::<Vec<_>>().join(" &&\n");
    format!(
        "{settings}each_root() {{\n{each_root}\n}}\nfind_drafts() {{\n{} \"$@\"\n}}\n{}{}",
        drafts::find_command(options),
        drafts::filters(options),
        LIBRARY.concat()
    )
}

/// A script that answers one request, which is the name of a function in `guest/`.
pub(crate) fn request(program: &str, request: &str) -> String {
    // The first sync runs detached from a copy of the program, so the program is kept as text.
    format!("{}eval \"$sk_program\"\nreply {request}\n", assign(&[("sk_program", program)]))
}

pub(crate) fn list_mounts(nonce: u64) -> String {
    format!("{}{COMMON}reply list_mounts\n", assign(&[("nonce", &nonce_text(nonce))]))
}

fn first_sync(options: &Options, root: &str) -> &'static str {
    let mut wanted = options.preload.iter().filter(|path| overlap(path, root)).peekable();
    if !options.preload.is_empty() && wanted.peek().is_none() {
        "later"
    } else if wanted.any(|path| overlap(path, REPOSITORIES)) {
        "eager"
    } else {
        "now"
    }
}

/// The outermost preload paths below `root`, or none if it has to be synced whole.
fn preload_parts<'a>(options: &'a Options, root: &str) -> BTreeSet<&'a str> {
    let wanted: BTreeSet<_> =
        options.preload.iter().map(String::as_str).filter(|path| overlap(path, root)).collect();
    // The binary takes neither of these in a root.
    let unmountable = |path: &str| path.contains(|c: char| c == '\\' || c.is_control());
    // A lazy daemon's first load does not list repositories, and removes tracked files that it lacks.
    let lazy = |path: &str| options.lazy_repos && overlap(path, REPOSITORIES);
    if wanted.iter().any(|path| within(root, path) || unmountable(path) || lazy(path)) {
        return BTreeSet::new();
    }
    let is_outermost =
        |path: &&str| !wanted.iter().any(|outer| outer != path && within(path, outer));
    wanted.iter().copied().filter(is_outermost).collect()
}
