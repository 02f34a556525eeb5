//! The name under which msb knows a sandbox's machine.

use sandbox_backend::background::random_id;
use sandbox_backend::{Error, ErrorKind, Instance, Result};
use sandbox_spec::SandboxName;

/// The note that holds the machine's name, once recovery has had to give it a fresh one.
pub(crate) const FRESH_NAME: &str = "machine";

/// The sandbox's name in msb. A restored machine can have no label, so the id in it marks it as ours.
pub(crate) fn machine(sandbox: &Instance) -> Result<SandboxName> {
    let Some(fresh) = sandbox.note(FRESH_NAME)? else {
        return Ok(format!("{:.40}-{}", sandbox.record.name, sandbox.record.id).parse()?);
    };
    String::from_utf8_lossy(&fresh).parse().map_err(|_| {
        let note = sandbox.folder.join(FRESH_NAME);
        let advice = "write the name that `msb ls` shows to it, or remove the sandbox";
        Error::new(
            ErrorKind::Store,
            format!("{} holds no machine's name; {advice}", note.display()),
        )
    })
}

/// The fresh name has the id too, so that a removal can find the machine without the note.
pub(crate) fn rename_machine(sandbox: &Instance) -> Result<()> {
    let (record, random) = (&sandbox.record, random_id().to_string());
    let name = format!("{:.31}-{}-{random:.8}", record.name, record.id);
    sandbox.write_note(FRESH_NAME, name.as_bytes())
}
