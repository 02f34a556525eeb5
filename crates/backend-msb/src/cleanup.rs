//! Removing and thawing on msb, through msb itself.

use msb_cmd::Invocation;
use sandbox_backend::abilities::{Cleanup, shell_words};
use sandbox_backend::{Error, ErrorKind, Instance, Result};

use crate::Msb;
use crate::machine_name::{FRESH_NAME, machine};

impl Cleanup for Msb {
    fn sandbox_removal(&self, sandbox: &Instance) -> Result<String> {
        self.script(sandbox, &msb_cmd::sandbox::remove(&machine(sandbox)?))
    }

    fn thawing(&self, sandbox: &Instance) -> Result<String> {
        self.script(sandbox, &msb_cmd::sandbox::resume(&machine(sandbox)?))
    }
}

impl Msb {
    /// `call` ends with the machine's name.
    fn script(&self, sandbox: &Instance, call: &Invocation) -> Result<String> {
        let command = self.runner.command_line(call);
        let Some((name, verb)) = command.as_deref().and_then(<[_]>::split_last) else {
            return Err(Error::new(ErrorKind::Unsupported, "this runner has no command line"));
        };
        // A boot that is retried may give the machine another name after this is written.
        let note = shell_words([sandbox.folder.join(FRESH_NAME)])?;
        let (name, verb) = (shell_words([name])?, shell_words(verb)?);
        Ok(format!(
            "machine={name}\n[ ! -e {note} ] || machine=$(cat {note}) || exit 1\n{verb} \"$machine\""
        ))
    }
}
