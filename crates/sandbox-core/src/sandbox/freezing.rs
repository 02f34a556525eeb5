//! Freezing a sandbox for a capture, and thawing it even if the process that froze it dies.

use checkpoint_registry::Id;

use super::Sandbox;
use crate::Result;
use crate::backend::Instance;
use crate::background::random_id;
use crate::reaper::{quote, then_delete};

/// The note which says that a freeze is ours to undo, and not one that the user made.
/// It holds an id, which tells one freeze from the next.
const FROZEN: &str = "frozen";

impl Instance {
    pub(crate) fn is_frozen(&self) -> bool {
        self.note(FROZEN).is_some()
    }
}

impl Sandbox {
    pub(crate) async fn thaw_if_abandoned(&self) -> Result<()> {
        match self.try_lock().await? {
            Some(_lock) => self.thaw().await,
            None => Ok(()),
        }
    }

    /// Needs the lock. Whatever this returns, [`Sandbox::thaw`] must follow.
    pub(super) async fn freeze(&self) -> Result<()> {
        let (instance, freeze) = (self.instance(), random_id());
        instance.write_note(FROZEN, freeze.to_string().as_bytes())?;
        self.client.watcher().watch(freeze, self.thaw_script(freeze));
        if self.backend.freeze(&instance).await? { Ok(()) } else { self.forget_freeze() }
    }

    pub(super) async fn thaw(&self) -> Result<()> {
        if self.instance().is_frozen() {
            self.backend.thaw(&self.instance()).await?;
            self.forget_freeze()?;
        }
        Ok(())
    }

    fn forget_freeze(&self) -> Result<()> {
        let note = self.instance().note(FROZEN).unwrap_or_default();
        if let Ok(freeze) = String::from_utf8_lossy(&note).parse() {
            self.client.watcher().forget(freeze);
        }
        self.instance().remove_note(FROZEN)
    }

    /// Undoes this freeze, and never a later one, if this process dies.
    fn thaw_script(&self, freeze: Id) -> Option<Result<String>> {
        let instance = self.instance();
        let script = self.backend.extras().reaper?.thawing(&instance).and_then(|thaw| {
            let note = instance.folder.join(FROZEN);
            let (folder, quoted) = (quote([&instance.folder])?, quote([&note])?);
            Ok(format!(
                "[ -e {quoted} ] || exit 0\n\
                 if command -v flock; then exec 9<{folder} && flock -n 9 || exit; fi\n\
                 [ \"$(cat {quoted})\" = {freeze} ] || exit 0\n{}",
                then_delete(&thaw, &[&note])?
            ))
        });
        Some(script)
    }
}
