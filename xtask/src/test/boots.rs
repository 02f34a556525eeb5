//! Counts the microVMs that the tests boot, by standing between them and msb.
//!
//! It counts requests, so a boot that msb refuses counts too, and the boot that `msb exec`
//! makes of a stopped sandbox does not.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::Result;

pub(super) struct BootCounter {
    folder: PathBuf,
}

impl BootCounter {
    pub(super) fn install(parent: &Path, msb: &Path) -> Result<Self> {
        let folder = parent.join("shim");
        fs::create_dir(&folder)?;
        fs::write(folder.join("boots"), "")?;
        fs::write(folder.join("real"), format!("{}\n", msb.display()))?;
        fs::write(folder.join("msb"), include_str!("msb-shim.sh"))?;
        fs::set_permissions(folder.join("msb"), Permissions::from_mode(0o755))?;
        Ok(Self { folder })
    }

    /// A command that takes `env`'s arguments, and counts however its program finds msb.
    pub(super) fn wrapper(&self) -> [String; 4] {
        let script = r#"exec env PATH="$0:$PATH" MSB_PATH="$0/msb" "$@""#;
        ["sh".into(), "-c".into(), script.into(), self.folder.display().to_string()]
    }

    pub(super) fn count(&self) -> Result<usize> {
        Ok(fs::read_to_string(self.folder.join("boots"))?.lines().count())
    }
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;
    use crate::process::CommandExt;

    #[test]
    fn counts_each_boot_and_passes_every_call_on() {
        let parent = tempfile::tempdir().unwrap();
        let counter = BootCounter::install(parent.path(), Path::new("/bin/echo")).unwrap();
        let script = r#"msb create a; "$MSB_PATH" restore s; msb exec a -- run; msb snapshot create
                        msb fork a --name=b; msb fork a --names c d -p 1:2"#;
        let mut calls = Command::new("env");
        let echoed = calls.args(counter.wrapper()).args(["sh", "-c", script]).read().unwrap();
        assert!(echoed.starts_with("create a\nrestore s\nexec a -- run\n"), "{echoed}");
        assert_eq!(counter.count().unwrap(), 5);
    }
}
