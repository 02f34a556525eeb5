//! Commands that take one sandbox or several.

use futures_util::future::join_all;
use sandbox_core::spec::SandboxName;
use sandbox_core::{Client, Result, Sandbox};
use serde::Serialize;

use crate::Ui;

/// Runs `command` on all at once, and reports in the order given. One's failure stops no other.
///
/// One name gives an object, and several give an array of those that succeeded.
pub(super) async fn for_each<T: Serialize>(
    client: &Client,
    ui: &Ui,
    names: &[SandboxName],
    command: impl AsyncFn(Sandbox) -> Result<(T, String)>,
) -> Result<u8> {
    let (mut results, mut lines, mut errors) = (Vec::new(), Vec::new(), Vec::new());
    let runs = names.iter().map(async |name| command(client.get(name).await?).await);
    for outcome in join_all(runs).await {
        match outcome {
            Ok((result, line)) if names.len() == 1 => return ui.report(&result, line).map(|()| 0),
            Err(error) if names.len() == 1 => return Err(error),
            Ok((result, line)) => {
                results.push(result);
                lines.push(line);
            }
            Err(error) => errors.push(error),
        }
    }
    let code = ui.errors(&errors);
    ui.report(&results, lines.join("\n")).map(|()| code)
}
