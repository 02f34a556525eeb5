//! The names by which the model knows its sandbox's checkpoints.

use sandbox_core::spec::CheckpointName;
use sandbox_core::{Capture, Checkpoint, Error, ErrorKind, Result, Revision, Sandbox};

use crate::text::lines;

#[derive(Debug)]
pub(crate) struct History {
    is_named: bool,
    /// Keeps the names of a sandbox that has none from clashing with another agent's.
    prefix: String,
}

impl History {
    pub(crate) fn new(sandbox: &Sandbox, is_named: bool) -> Self {
        let prefix = if is_named { String::new() } else { format!("{}-", sandbox.name()) };
        Self { is_named, prefix }
    }

    /// What to save. The model can replace no checkpoint but its own sandbox's.
    pub(crate) fn capture(&self, name: Option<&str>) -> Result<Capture> {
        let capture = Capture::disk().replace_only_own();
        let capture = if self.is_named { capture } else { capture.temporary() };
        let Some(name) = name else { return Ok(capture) };
        Ok(capture.named(format!("{}{}", self.prefix, name.parse::<CheckpointName>()?)))
    }

    pub(crate) async fn find(&self, sandbox: &Sandbox, name: &str) -> Result<Checkpoint> {
        let mut own = sandbox.history().await?.into_iter().map(|revision| revision.checkpoint);
        own.rfind(|it| name == self.short(&it.name)).ok_or_else(|| {
            let message =
                format!("this sandbox has no checkpoint {name}; `list_checkpoints` shows its own");
            Error::new(ErrorKind::NotFound, message)
        })
    }

    pub(crate) async fn list(&self, sandbox: &Sandbox) -> Result<String> {
        let describe = |Revision { checkpoint, parent, message, .. }: &Revision| {
            let parent = parent.as_ref().map(|name| format!(", after {}", self.short(name)));
            let message = message.as_ref().map(|text| format!(": {text}"));
            let (name, time) = (self.short(&checkpoint.name), checkpoint.created);
            format!(
                "{name} ({time:.0}{}){}",
                parent.unwrap_or_default(),
                message.unwrap_or_default()
            )
        };
        Ok(lines(sandbox.history().await?.iter().map(describe), "no checkpoints yet"))
    }

    /// The name that the model knows it by.
    pub(crate) fn short<'a>(&self, name: &'a CheckpointName) -> &'a str {
        name.as_str().strip_prefix(&self.prefix).unwrap_or(name.as_str())
    }
}
