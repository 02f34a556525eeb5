//! The release's sources, unchanged, under manifests that let them share our target folder.
//!
//! Cargo tells packages apart by their paths within their workspaces. So the sources sit one folder
//! down, or it would take the released libraries and today's for each other. The programs get new
//! names for a like reason: they must not replace today's.

use std::fmt::Write as _;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::{COMMIT, git};
use crate::cargo::{Program, build, cargo, target_folder};
use crate::process::CommandExt;
use crate::root;

/// What the examples use, besides the libraries that they belong to.
const EXAMPLES_MANIFEST: &str = r#"
[package]
name = "released-examples"
edition.workspace = true

[dependencies]
relaykit.path = "../xtask/relaykit"
tempfile.workspace = true
tokio = { workspace = true, features = ["macros", "rt"] }
"#;

pub(super) struct Workspace {
    folder: PathBuf,
}

impl Workspace {
    /// The command line as it was released.
    pub(super) fn on_its_own_libraries() -> Result<Self> {
        let workspace = Self::unpack("own-libraries")?;
        workspace.write_manifest(&["crates/sandkeep"], &format!("{COMMIT}/crates"))?;
        fs::copy(workspace.sources().join("Cargo.lock"), workspace.folder.join("Cargo.lock"))?;
        Ok(workspace)
    }

    /// The released command line and examples, as a user's code after an upgrade.
    pub(super) fn on_todays_libraries() -> Result<Self> {
        let workspace = Self::unpack("todays-libraries")?;
        let libraries = root().join("crates");
        let libraries = libraries.to_str().context("the checkout's path is not UTF-8")?;
        workspace.write_manifest(&["crates/sandkeep", "examples"], libraries)?;
        workspace.gather_examples()?;
        fs::copy(root().join("Cargo.lock"), workspace.folder.join("Cargo.lock"))?;
        Ok(workspace)
    }

    pub(super) fn sources(&self) -> PathBuf {
        self.folder.join(COMMIT)
    }

    pub(super) fn build(&self) -> Result<Vec<Program>> {
        let mut command = cargo(["build", "--bins", "--target-dir"]);
        build(command.arg(target_folder()).current_dir(&self.folder))
    }

    /// Each file gets the commit's time, so cargo builds nothing twice.
    fn unpack(name: &str) -> Result<Self> {
        super::require_history()?;
        let workspace = Self { folder: super::folder().join(name) };
        if workspace.folder.exists() {
            fs::remove_dir_all(&workspace.folder)?;
        }
        fs::create_dir_all(workspace.sources())?;
        let archive = workspace.folder.join("sources.tar");
        git(["archive", COMMIT, "--output"]).arg(&archive).run()?;
        Command::new("tar").arg("-xf").arg(archive).current_dir(workspace.sources()).run()?;

        let manifest = workspace.sources().join("crates/sandkeep/Cargo.toml");
        let program = format!("[[bin]]\nname = 'released-on-{name}'\npath = 'src/main.rs'\n");
        fs::write(&manifest, fs::read_to_string(&manifest)? + &program)?;
        Ok(workspace)
    }

    /// Moves the release's top manifest up, and points it at the folder that holds the libraries.
    fn write_manifest(&self, members: &[&str], libraries: &str) -> Result<()> {
        let released = self.sources().join("Cargo.toml");
        let text = fs::read_to_string(&released)?;
        fs::remove_file(released)?;

        let shared = text.find("[workspace.package]").context("the manifest has changed")?;
        let libraries = libraries.replace('\\', r"\\").replace('"', r#"\""#);
        let shared = text[shared..]
            .replace(r#"path = "xtask"#, &format!(r#"path = "{COMMIT}/xtask"#))
            .replace(r#"path = "crates"#, &format!(r#"path = "{libraries}"#));
        let members: Vec<_> = members.iter().map(|member| format!("{COMMIT}/{member}")).collect();
        let own = format!("resolver = '3'\nmembers = {members:?}\ndefault-members = {members:?}");
        Ok(fs::write(self.folder.join("Cargo.toml"), format!("[workspace]\n{own}\n{shared}"))?)
    }

    /// Makes one package with a program for each example of each library.
    fn gather_examples(&self) -> Result<()> {
        let (mut dependencies, mut programs) = (String::new(), String::new());
        let listed = git(["ls-tree", "-r", "--name-only", COMMIT, "crates"]).read()?;
        for path in listed.lines() {
            match path.split('/').collect::<Vec<_>>()[..] {
                [_, library, "src", "lib.rs"] => {
                    writeln!(dependencies, "{library}.workspace = true")?;
                }
                [_, library, "examples", file] if file.ends_with(".rs") => {
                    let name = format!("released-{library}-{}", file.trim_end_matches(".rs"));
                    writeln!(programs, "[[bin]]\nname = '{name}'\npath = '../{path}'")?;
                }
                _ => {}
            }
        }
        ensure!(!programs.is_empty(), "found no example in the release");
        let package = self.sources().join("examples");
        fs::create_dir(&package)?;
        let manifest = [EXAMPLES_MANIFEST, &dependencies, &programs].concat();
        Ok(fs::write(package.join("Cargo.toml"), manifest)?)
    }
}
