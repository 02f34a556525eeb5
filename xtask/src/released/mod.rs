//! Holds today's code to what the releases promised.

mod floor;
mod programs;
mod snippets;

use std::process::{Command, ExitCode};

use anyhow::{Result, ensure};
use clap::ValueEnum;

pub(crate) use self::programs::program_variables;
use crate::process::CommandExt;
use crate::site::Choice;

/// The release whose user docs are promised.
const LATEST: &str = "3a9511ca76aa3d3613d4559edc4d9605601b34d4";

/// Each release, oldest first. What any of them stored must open.
const RELEASES: [&str; 2] = ["7fdb2ab0653e40a64f28ef430adff1170391bb10", LATEST];

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Run only this check
    check: Option<Check>,
    #[command(flatten)]
    choice: Choice,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Check {
    /// The released commands, flags and JSON keys remain
    Interface,
    /// The Rust code in the released user docs builds against today's libraries
    Snippets,
    /// Homes and archives that the released programs write work with today's
    Homes,
}

pub(crate) fn run(Options { check, choice }: &Options) -> Result<ExitCode> {
    let wants = |each| check.is_none_or(|only| only == each);
    require_history()?;
    if wants(Check::Interface) {
        floor::check()?;
    }
    if wants(Check::Snippets) {
        snippets::check()?;
    }
    if wants(Check::Homes) {
        return crate::test::run_released(choice);
    }
    Ok(ExitCode::SUCCESS)
}

/// Fails unless git has the released commits.
fn require_history() -> Result<()> {
    for commit in RELEASES {
        let (status, said) = git(["cat-file", "-e", commit]).transcript()?;
        ensure!(
            status.success(),
            "{said}this checkout lacks the released commit {commit:.7}: use a full clone, or run \
             `git fetch --unshallow` in a shallow one"
        );
    }
    Ok(())
}

/// The path and text of each file of the latest release whose path is wanted.
fn released_files(is_wanted: fn(&str) -> bool) -> Result<Vec<(String, String)>> {
    let listed = git(["ls-tree", "-r", "--name-only", LATEST]).read()?;
    let read = |path: &str| Ok((path.into(), git(["show", &format!("{LATEST}:{path}")]).read()?));
    listed.lines().filter(|path| is_wanted(path)).map(read).collect()
}

fn git<'a>(args: impl IntoIterator<Item = &'a str>) -> Command {
    let mut command = Command::new("git");
    command.current_dir(crate::root()).args(args);
    command
}
