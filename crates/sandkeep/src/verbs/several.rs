//! Verbs that take one sandbox or several.

use futures_util::future::join_all;
use sandbox_core::spec::SandboxName;
use sandbox_core::{Client, Result, Sandbox};
use serde_json::Value;

use crate::Ui;

/// Runs `verb` on all at once, and reports in the order given. One's failure stops no other.
///
/// One name gives an object, and several give an array of those that succeeded.
pub(super) async fn for_each(
    keep: &Client,
    ui: &Ui,
    names: &[SandboxName],
    verb: impl AsyncFn(Sandbox) -> Result<(Value, String)>,
) -> Result<u8> {
    let (mut results, lines, code) = gather(keep, ui, names, verb).await?;
    let value = if names.len() == 1 { results.remove(0) } else { results.into() };
    ui.report(&value, lines.join("\n")).map(|()| code)
}

/// The results, their lines and the exit code. It fails outright only for a single name.
pub(super) async fn gather(
    keep: &Client,
    ui: &Ui,
    names: &[SandboxName],
    verb: impl AsyncFn(Sandbox) -> Result<(Value, String)>,
) -> Result<(Vec<Value>, Vec<String>, u8)> {
    let (mut results, mut lines, mut errors) = (Vec::new(), Vec::new(), Vec::new());
    for outcome in join_all(names.iter().map(async |name| verb(keep.get(name).await?).await)).await
    {
        match outcome {
            Ok((result, line)) => {
                results.push(result);
                lines.push(line);
            }
            Err(error) if names.len() == 1 => return Err(error),
            Err(error) => errors.push(error),
        }
    }
    Ok((results, lines, ui.errors(&errors)))
}
