//! Holds today's code to what the last release promised.

mod floor;
mod workspace;

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use self::workspace::Workspace;
use crate::process::CommandExt;

const COMMIT: &str = "7fdb2ab0653e40a64f28ef430adff1170391bb10";

/// Checks that the release's flags and JSON are still there, and that its programs still build.
pub(crate) fn check() -> Result<()> {
    let workspace = Workspace::on_todays_libraries()?;
    let tests = "crates/sandkeep/tests";
    let released = floor::promises(&workspace.sources().join(tests))?;
    let todays = floor::promises(&crate::root().join(tests))?;
    let broken: Vec<_> = released.difference(&todays).map(String::as_str).collect();
    ensure!(
        broken.is_empty(),
        "these held in the release, and must still:\n  {}",
        broken.join("\n  ")
    );
    println!("All {} verbs, flags, keys and types of {COMMIT:.7} remain.", released.len());

    let built = workspace.build().context("the release's programs no longer build")?;
    println!("Its {} programs build against today's libraries.", built.len());
    Ok(())
}

/// The released command line, on its own libraries. It is built once.
pub(crate) fn program() -> Result<PathBuf> {
    let kept = folder().join(format!("sandkeep-{COMMIT}"));
    if !kept.exists() {
        eprintln!("building the released sandkeep, {COMMIT:.7}");
        let built = Workspace::on_its_own_libraries()?.build()?;
        let partial = kept.with_extension("partial");
        fs::copy(&built.first().context("the build made no program")?.path, &partial)?;
        fs::rename(partial, &kept)?;
    }
    Ok(kept)
}

/// Fails unless git has the released commit.
pub(crate) fn require_history() -> Result<()> {
    let (status, said) = git(["cat-file", "-e", COMMIT]).transcript()?;
    ensure!(
        status.success(),
        "{said}this checkout lacks the released commit, {COMMIT:.7}: use a full clone, or run \
         `git fetch --unshallow` in a shallow one"
    );
    Ok(())
}

fn git<'a>(args: impl IntoIterator<Item = &'a str>) -> Command {
    let mut command = Command::new("git");
    command.current_dir(crate::root()).args(args);
    command
}

fn folder() -> PathBuf {
    crate::cargo::target_folder().join("released")
}
