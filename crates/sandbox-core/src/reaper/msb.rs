//! Removal on msb, through msb itself.

use super::{Reaper, quote};
use crate::backend::Instance;
use crate::msb::boot::FRESH_NAME;
use crate::msb::{Msb, machine};
use crate::{Error, ErrorKind, Result};

impl Reaper for Msb {
    fn sandbox_removal(&self, sandbox: &Instance) -> Result<String> {
        let command = self.runner.command_line(&msb_cmd::sandbox::remove(&machine(sandbox)?));
        let Some((name, remove)) = command.as_deref().and_then(<[_]>::split_last) else {
            return Err(Error::new(ErrorKind::Unsupported, "this runner has no command line"));
        };
        // A boot that is retried may give the machine another name after this is written.
        let note = quote([sandbox.folder.join(FRESH_NAME)])?;
        let (name, remove) = (quote([name])?, quote(remove)?);
        Ok(format!("machine=$(cat {note}) || machine={name}\n{remove} \"$machine\""))
    }
}
