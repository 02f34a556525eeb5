//! The released command lines. Each is built once, into a cache that all checkouts share.

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use super::{RELEASES, git, require_history};
use crate::cargo::{build, cargo, target_folder};
use crate::process::CommandExt;
use crate::site::variable;

/// `RELEASED_COMMIT=PROGRAM` for each release, with the commit's first seven digits.
pub(crate) fn program_variables() -> Result<Vec<String>> {
    let name = |commit| Ok(variable(&format!("RELEASED_{commit:.7}"), program(commit)?));
    RELEASES.into_iter().map(name).collect()
}

fn program(commit: &str) -> Result<PathBuf> {
    let folder = cache()?.join("sandkeep-releases").join(commit);
    fs::create_dir_all(&folder)?;
    // Another checkout may be building it.
    let lock = File::open(&folder)?;
    lock.lock()?;
    let kept = folder.join("sandkeep");
    if !kept.exists() {
        eprintln!("building the released sandkeep, {commit:.7}");
        let (scratch, partial) = (tempfile::tempdir()?, kept.with_extension("partial"));
        fs::copy(build_in(scratch.path(), commit)?, &partial)?;
        fs::rename(partial, &kept)?;
    }
    Ok(kept)
}

/// Builds the release unchanged, with the dependencies that our own builds have compiled.
fn build_in(scratch: &Path, commit: &str) -> Result<PathBuf> {
    require_history()?;
    git(["archive", commit, "--output"]).arg(scratch.join("sources.tar")).run()?;
    Command::new("tar").args(["-xf", "sources.tar"]).current_dir(scratch).run()?;

    // Cargo would take the release's crates for today's, which have the same paths in their
    // workspace. It keeps apart what is built through a workspace wrapper.
    let wrapper = scratch.join("rustc-wrapper");
    fs::write(&wrapper, "#!/bin/sh\nexec \"$@\"\n")?;
    fs::set_permissions(&wrapper, fs::Permissions::from_mode(0o755))?;

    let mut command = cargo(["build", "--locked", "--package=sandkeep", "--target-dir=target"]);
    command.env("RUSTC_WORKSPACE_WRAPPER", wrapper).env("CARGO_INCREMENTAL", "0");
    // Only the intermediate files are shared, so the program does not replace today's.
    command.env("CARGO_BUILD_BUILD_DIR", target_folder()).current_dir(scratch);
    Ok(build(&mut command)?.pop().context("the build made no program")?.path)
}

fn cache() -> Result<PathBuf> {
    let chosen = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from);
    let default = || Some(std::env::home_dir()?.join(".cache"));
    chosen.filter(|path| path.is_absolute()).or_else(default).context("set HOME or XDG_CACHE_HOME")
}
