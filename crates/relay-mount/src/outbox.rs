//! relayfile-mount's own files. Fields come and go between versions, so most are optional.

use std::collections::HashMap;

use serde::Deserialize;

use crate::Reason;

/// `.relay/outbox/capabilities.json`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Capabilities {
    pub(crate) dispatch_receipts: bool,
}

/// `.relay/state.json`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct PublicState {
    pub(crate) pending_writeback: u64,
    pub(crate) outbox: OutboxCounts,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct OutboxCounts {
    pub(crate) pending: u64,
}

/// The file given as `--state-file`.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct PrivateState {
    files: HashMap<String, Tracked>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Tracked {
    hash: String,
    revision: String,
    dirty: bool,
    write_denied: bool,
}

impl PrivateState {
    /// Whether the server is known to hold these bytes at this path.
    pub(crate) fn mirrors(&self, path: &str, hash: &str) -> bool {
        self.files.get(path).is_some_and(|file| {
            file.hash == hash && !file.revision.is_empty() && !file.dirty && !file.write_denied
        })
    }

    pub(crate) fn dirty_files(&self) -> u64 {
        self.files.values().filter(|file| file.dirty).count() as u64
    }
}

/// A file in one of the outbox's folders.
#[derive(Clone, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Record {
    pub(crate) command_id: String,
    first_seen_at: Option<String>,
    pub(crate) remote_path: String,
    /// Empty for a deletion.
    #[serde(default)]
    pub(crate) hash: String,
    pub(crate) op_id: Option<String>,
    dispatch_status: Option<String>,
    #[serde(default)]
    needs_attention: bool,
    last_error: Option<String>,
}

/// What a record shows. When several are about the same bytes, the greatest is the truth.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Fate {
    Lost(Reason, Option<String>),
    Unknown,
    InFlight,
    Stored,
    Delivered,
}

impl Record {
    pub(crate) fn fate(&self, folder: &str) -> Fate {
        let status = self.dispatch_status.as_deref().unwrap_or_default();
        let uploaded = self.op_id.as_deref().is_some_and(|id| !id.is_empty());
        let lost = |reason| Fate::Lost(reason, self.last_error.clone());
        // 0.10.69 files an overwritten draft under acked, and 0.10.15 under failed.
        let overwritten = status == "superseded_by_newer_local_content"
            || self.last_error.as_deref() == Some("superseded by newer local content");
        match (folder, status) {
            (_, "failed" | "dead_lettered" | "canceled") => lost(Reason::NeedsAttention),
            _ if overwritten && uploaded => Fate::Unknown,
            _ if overwritten => {
                Fate::Lost(Reason::NeverUploaded, Some("overwritten before it was sent".into()))
            }
            ("acked", "succeeded") if uploaded => Fate::Delivered,
            ("acked", "succeeded") => Fate::Stored,
            ("acked", "skipped_control_path") => Fate::Lost(
                Reason::NeverUploaded,
                Some("relayfile keeps this path for itself".into()),
            ),
            ("acked", _) => Fate::Unknown,
            _ if self.needs_attention => lost(Reason::NeedsAttention),
            ("failed", _) => lost(Reason::Refused),
            _ if uploaded => Fate::InFlight,
            _ => lost(Reason::NeverUploaded),
        }
    }
}
