//! Freezing a sandbox for a capture, and thawing it even if the process that froze it dies.

use checkpoint_registry::Id;
use sandbox_backend::Instance;
use sandbox_backend::abilities::shell_words;
use sandbox_backend::background::random_id;

use super::SandboxHandle;
use crate::Result;
use crate::watcher::then_delete;

impl SandboxHandle {
    pub(crate) async fn thaw_if_abandoned(&self) -> Result<()> {
        match self.try_lock().await? {
            Some(_lock) => self.thaw().await,
            None => Ok(()),
        }
    }

    /// Needs the lock. Whatever this returns, [`SandboxHandle::thaw`] must follow.
    pub(crate) async fn freeze(&self) -> Result<()> {
        let (instance, freeze) = (self.instance(), random_id());
        // The id tells one freeze from the next.
        instance.write_unsynced_note(Instance::FROZEN, freeze.to_string().as_bytes())?;
        self.home.watcher.watch(freeze, self.thaw_script(freeze));
        if self.backend.freezer()?.freeze(&instance).await? { Ok(()) } else { self.forget_freeze() }
    }

    pub(crate) async fn thaw(&self) -> Result<()> {
        if self.instance().is_frozen()? {
            self.backend.freezer()?.thaw(&self.instance()).await?;
            self.forget_freeze()?;
        }
        Ok(())
    }

    fn forget_freeze(&self) -> Result<()> {
        let note = self.instance().note(Instance::FROZEN)?.unwrap_or_default();
        if let Ok(freeze) = String::from_utf8_lossy(&note).parse() {
            self.home.watcher.forget(freeze);
        }
        self.instance().remove_note(Instance::FROZEN)
    }

    /// Undoes this freeze, and never a later one, if this process dies.
    fn thaw_script(&self, freeze: Id) -> Option<Result<String>> {
        let instance = self.instance();
        let script = self.backend.extras().cleanup?.thawing(&instance).and_then(|thaw| {
            let note = instance.folder.join(Instance::FROZEN);
            let (folder, quoted) = (shell_words([&instance.folder])?, shell_words([&note])?);
            Ok(format!(
                "[ -e {quoted} ] || exit 0\n\
                 if command -v flock; then exec 9<{folder} && flock -n 9 || exit 1; fi\n\
                 [ \"$(cat {quoted})\" = {freeze} ] || exit 0\n{}",
                then_delete(&thaw, &[&note])?
            ))
        });
        Some(script)
    }
}
