//! `sandkeep checkpoint ls`.

use indicatif::HumanBytes;
use sandbox_core::registry::history::Kind;
use sandbox_core::spec::{CheckpointName, SandboxName};
use sandbox_core::{Client, Result, Revision};
use serde_json::{Value, json};

use crate::ui::table;
use crate::{Ui, report};

pub(super) async fn list(keep: &Client, ui: &Ui, source: Option<&SandboxName>) -> Result<u8> {
    let listing = match source {
        Some(source) => keep.history(source).await?,
        None => keep.revisions().await?,
    };
    let text = if source.is_some() { history(&listing.items) } else { overview(&listing.items) };
    ui.report(&listing.items.iter().map(as_json).collect(), text)?;
    Ok(ui.errors(&listing.problems))
}

fn overview(all: &[Revision]) -> String {
    let rows = all.iter().map(|revision| {
        let saved = &revision.checkpoint;
        [
            saved.name.to_string(),
            saved.location.backend.clone(),
            report::scope_name(saved).to_owned(),
            saved.source.to_string(),
            saved.config.image.to_string(),
            format!("{:.0}", saved.created),
            marks(revision),
        ]
    });
    table(["NAME", "BACKEND", "SCOPE", "SOURCE", "IMAGE", "CREATED", "KIND"], rows)
}

fn history(all: &[Revision]) -> String {
    let rows = all.iter().map(|revision| {
        let Revision { checkpoint: saved, parent, message, bytes, .. } = revision;
        [
            saved.name.to_string(),
            parent.as_ref().map_or("-".into(), ToString::to_string),
            report::scope_name(saved).to_owned(),
            bytes.map_or("-".into(), |bytes| HumanBytes(bytes).to_string()),
            format!("{:.0}", saved.created),
            marks(revision),
            // An agent may have written it, and it must not drive the terminal.
            message.as_deref().unwrap_or_default().replace(char::is_control, " "),
        ]
    });
    table(["NAME", "PARENT", "SCOPE", "SIZE", "CREATED", "KIND", "MESSAGE"], rows)
}

/// Its kind, unless that is the usual one, and whether it is pinned.
fn marks(revision: &Revision) -> String {
    let kind = (revision.kind != Kind::Saved).then(|| revision.kind.as_str());
    let marks: Vec<_> = kind.into_iter().chain(revision.is_pinned.then_some("pinned")).collect();
    if marks.is_empty() { "-".into() } else { marks.join(",") }
}

fn as_json(revision: &Revision) -> Value {
    let more = json!({
        "parent": revision.parent.as_ref().map(CheckpointName::as_str),
        "message": revision.message,
        "bytes": revision.bytes,
        "kind": revision.kind.as_str(),
        "pinned": revision.is_pinned,
    });
    report::merged(report::checkpoint(&revision.checkpoint), more)
}
