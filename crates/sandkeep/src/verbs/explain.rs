//! `sandkeep explain`.

use std::collections::VecDeque;
use std::io::IsTerminal;

use clap::Args;
use msb_classify::{Cause, INPUT_LIMIT, classify};
use sandbox_core::Result;
use serde_json::json;
use tokio::io::AsyncReadExt;

use crate::{Ui, streams};

/// Read msb's output on stdin, and say what it means and what to do
#[derive(Debug, Args)]
#[command(after_help = "Example:\n  msb restore saved --name copy 2>&1 | sandkeep explain")]
pub(crate) struct Explain {}

impl Explain {
    pub(crate) async fn run(self, ui: &Ui) -> Result<u8> {
        if std::io::stdin().is_terminal() {
            ui.note("paste msb's output, then press Ctrl-D");
        }
        let text = last_of_stdin().await?;
        let failure = classify(&String::from_utf8_lossy(&text));
        let advice = match failure.cause() {
            Cause::Unknown if text.is_empty() => {
                "Nothing came on stdin. msb reports on stderr, so pipe it with `2>&1 |`.".to_owned()
            }
            Cause::Unknown if text.contains(&0) => {
                "The text has NUL bytes, as UTF-16 does; save it as UTF-8.".to_owned()
            }
            _ => failure.advice(),
        };
        let mut result = json!({
            "kind": failure.kind(),
            "transient": failure.is_transient(),
            "advice": advice,
            "message": failure.to_string(),
            "paths": [],
            "head": null,
            "status": null,
        });
        match failure.cause() {
            Cause::MissingBindings { paths, .. } => result["paths"] = json!(paths),
            Cause::HeadRemoval { id, .. } => result["head"] = json!(id),
            Cause::BootCrash { status, .. } => result["status"] = json!(status),
            Cause::SnapshotExists { path, .. } => result["paths"] = json!(path.as_slice()),
            _ => {}
        }
        let outlook = if failure.is_transient() { " (transient)" } else { "" };
        ui.report(
            &result,
            format_args!("{}{outlook}: {:.2000}\n{advice}", failure.kind(), failure.to_string()),
        )
        .map(|()| 0)
    }
}

async fn last_of_stdin() -> Result<Vec<u8>> {
    let (mut stdin, mut buffer, mut kept) =
        (Box::pin(streams::stdin()), vec![0; 64 << 10], VecDeque::new());
    loop {
        match stdin.read(&mut buffer).await? {
            0 => return Ok(kept.into()),
            count => kept.extend(&buffer[..count]),
        }
        kept.drain(..kept.len().saturating_sub(INPUT_LIMIT));
    }
}
