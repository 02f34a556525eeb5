//! The makers' builds of relayfile-mount, from their npm package.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use sha2::{Digest, Sha256};

/// A version of relayfile-mount.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Release {
    version: &'static str,
    sha256: &'static str,
}

impl Release {
    /// Has no `--notify-flush` and takes no lease.
    pub const OLD: Self = Self {
        version: "0.10.15",
        sha256: "fd30a2b21796aaf7ffacadffded4c52063cfe579885921b6f431020ddfcab91a",
    };

    /// Refuses a second process beside its daemon.
    pub const CURRENT: Self = Self {
        version: "0.10.69",
        sha256: "b557cf70f99e7b42e236f1f070909193af2ccf0ed5bf30565a79b996f70a8700",
    };

    /// The binary's path under `target/relaykit`, after downloading it if it is not there.
    pub fn fetch(self) -> Result<PathBuf> {
        let workspace = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2);
        let cache = workspace.context("relaykit is not in a workspace")?.join("target/relaykit");
        let path = cache.join(format!("relayfile-mount-{}", self.version));
        if !path.exists() {
            fs::create_dir_all(&cache)?;
            let lock = File::create(cache.join("lock"))?;
            lock.lock()?;
            if !path.exists() {
                let advice = "run `cargo run -p relaykit -- fetch` where npm reaches a registry";
                self.download(&cache, &path).context(advice)?;
            }
        }
        Ok(path)
    }

    fn download(self, cache: &Path, path: &Path) -> Result<()> {
        let scratch = tempfile::tempdir_in(cache)?;
        let package = format!("@relayfile/mount-linux-x64@{}", self.version);
        let archive = format!("relayfile-mount-linux-x64-{}.tgz", self.version);
        let member = "package/bin/relayfile-mount";
        run(Command::new("npm")
            .args(["pack", "--ignore-scripts", &package])
            .current_dir(&scratch))?;
        run(Command::new("tar").args(["xzf", &archive, member]).current_dir(&scratch))?;
        let binary = scratch.path().join(member);
        let found = format!("{:x}", Sha256::digest(fs::read(&binary)?));
        ensure!(found == self.sha256, "{package} has the checksum {found}, not {}", self.sha256);
        fs::set_permissions(&binary, Permissions::from_mode(0o755))?;
        Ok(fs::rename(binary, path)?)
    }
}

fn run(command: &mut Command) -> Result<()> {
    let output = command.output().with_context(|| format!("cannot run {command:?}"))?;
    ensure!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    Ok(())
}
