//! `sandkeep explain`.

use std::collections::VecDeque;
use std::io::IsTerminal;

use clap::Args;
use msb_classify::{Cause, Explanation, INPUT_LIMIT, classify};
use sandbox_core::Result;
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
        let mut result = Explanation::from(&failure);
        result.advice = match failure.cause() {
            Cause::Unknown if text.is_empty() => {
                "Nothing came on stdin. msb reports on stderr, so pipe it with `2>&1 |`.".to_owned()
            }
            Cause::Unknown if text.contains(&0) => {
                "The text has NUL bytes, as UTF-16 does; save it as UTF-8.".to_owned()
            }
            _ => result.advice,
        };
        let Explanation { kind, transient, message, advice, .. } = &result;
        let outlook = if *transient { " (transient)" } else { "" };
        ui.report(&result, format_args!("{kind}{outlook}: {message:.2000}\n{advice}")).map(|()| 0)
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
