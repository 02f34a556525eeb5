//! The description that a start leaves in the guest, from which another process can flush or stop.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::text::seconds;
use crate::{Error, Mount, Options};

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Saved {
    format: u32,
    url: String,
    workspace: String,
    dir: String,
    roots: Vec<String>,
    websocket: bool,
    lazy_repos: bool,
    log: Option<String>,
    state_dir: Option<String>,
    interval_seconds: u64,
    idle_timeout_seconds: u64,
    flush_timeout_seconds: u64,
    receipt_wait_seconds: u64,
    draft_folders: Vec<String>,
    draft_patterns: Vec<String>,
}

pub(crate) fn write(mount: &Mount) -> String {
    let options = mount.options().clone();
    let saved = Saved {
        format: FORMAT,
        url: options.url,
        workspace: options.workspace,
        dir: options.dir,
        roots: options.roots,
        websocket: options.websocket,
        lazy_repos: options.lazy_repos,
        log: options.log,
        state_dir: options.state_dir,
        interval_seconds: seconds(options.interval),
        idle_timeout_seconds: seconds(options.idle_timeout),
        flush_timeout_seconds: seconds(options.flush_timeout),
        receipt_wait_seconds: seconds(options.receipt_wait),
        draft_folders: options.draft_folders,
        draft_patterns: options.draft_patterns,
    };
    serde_json::to_string(&saved).expect("strings and numbers always serialize")
}

pub(crate) fn read(json: &[u8]) -> Result<Mount, Error> {
    let saved = serde_json::from_slice::<Saved>(json).ok().filter(|saved| saved.format == FORMAT);
    let problem = "a mount's mount.json is damaged, or was written by a newer version";
    let saved = saved.ok_or_else(|| Error::Guest(problem.into()))?;
    Mount::new(Options {
        roots: saved.roots,
        websocket: saved.websocket,
        lazy_repos: saved.lazy_repos,
        log: saved.log,
        state_dir: saved.state_dir,
        interval: Duration::from_secs(saved.interval_seconds),
        idle_timeout: Duration::from_secs(saved.idle_timeout_seconds),
        flush_timeout: Duration::from_secs(saved.flush_timeout_seconds),
        receipt_wait: Duration::from_secs(saved.receipt_wait_seconds),
        draft_folders: saved.draft_folders,
        draft_patterns: saved.draft_patterns,
        ..Options::new(saved.url, saved.workspace, saved.dir)
    })
}
