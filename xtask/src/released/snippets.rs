//! The Rust code in the released user docs, as doctests on today's libraries.

use std::fmt::Write as _;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::{LATEST, released_files};
use crate::cargo::{Library, cargo, libraries};
use crate::site::variable;

/// What the snippets use, besides our own crates.
const OTHER_CRATES: [&str; 5] = ["anyhow", "redis", "tempfile", "tokio", "tokio_postgres"];

pub(super) fn check() -> Result<()> {
    let mut pages = released_files(is_user_doc)?;
    pages.retain(|(_, text)| text.contains("```rust"));
    ensure!(!pages.is_empty(), "found no Rust code in the docs of {LATEST:.7}");

    // The tests' own build, which has all of these crates. Any other would compile them again.
    let mut built = libraries(&mut cargo(["test", "--workspace", "--no-run"]))?;
    let ours = crate::root().join("crates");
    built.retain(|it| it.folder.starts_with(&ours) || OTHER_CRATES.contains(&&*it.name));
    let scratch = tempfile::tempdir()?;
    let tested =
        doctests(scratch.path(), &pages, &built)?.status().context("cannot run rustdoc")?;
    ensure!(tested.success(), "code in the docs of {LATEST:.7} no longer works: see above");
    println!("The code on {} pages of {LATEST:.7} builds against today's libraries.", pages.len());
    Ok(())
}

fn is_user_doc(path: &str) -> bool {
    match path.split('/').collect::<Vec<_>>()[..] {
        ["README.md"] | ["crates", _, "README.md"] => true,
        ["docs", "contributing", ..] => false,
        ["docs", .., page] => page.ends_with(".md"),
        _ => false,
    }
}

/// The call that tests `pages`, which it first writes to `folder`.
fn doctests(folder: &Path, pages: &[(String, String)], libraries: &[Library]) -> Result<Command> {
    let mut source = String::new();
    for (number, (path, text)) in pages.iter().enumerate() {
        let file = folder.join(path);
        fs::create_dir_all(file.parent().unwrap_or(folder))?;
        fs::write(file, with_nothing_skipped(text))?;
        writeln!(source, "#[doc = include_str!({path:?})]\nmod page{number} {{}}")?;
    }
    fs::write(folder.join("released.rs"), source)?;

    let mut rustdoc = Command::new(std::env::var_os("RUSTDOC").unwrap_or("rustdoc".into()));
    rustdoc.args(["--test", "--edition=2024", "released.rs"]).current_dir(folder);
    for Library { name, path, .. } in libraries {
        rustdoc.arg("--extern").arg(variable(name, path));
        rustdoc.arg("-L").arg(path.parent().unwrap_or(path));
    }
    Ok(rustdoc)
}

/// rustdoc would skip a block that is marked `ignore`, and the body of each test function.
fn with_nothing_skipped(page: &str) -> String {
    page.replace("```rust,ignore", "```rust,no_run")
        .replace("\n#[tokio::test]\n", "\n\n")
        .replace("\n#[test]\n", "\n\n")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::process::CommandExt;

    #[test]
    fn the_user_docs_are_the_readmes_and_the_manual() {
        for path in ["README.md", "docs/turns.md", "crates/msb-cmd/README.md"] {
            assert!(is_user_doc(path), "{path}");
        }
        for path in ["docs/contributing/README.md", "xtask/contract/README.md", "docs/a.png"] {
            assert!(!is_user_doc(path), "{path}");
        }
    }

    #[test]
    fn a_name_that_a_library_has_lost_fails_the_check_wherever_a_page_uses_it() {
        let scratch = tempfile::tempdir().unwrap();
        let folder = scratch.path();
        fs::write(folder.join("shop.rs"), "pub fn kept() -> u8 { 1 }").unwrap();
        let mut rustc = Command::new("rustc");
        rustc.args(["--crate-type=lib", "shop.rs"]).current_dir(folder).run_quietly().unwrap();
        let path = folder.join("libshop.rlib");
        let shop = [Library { name: "shop".into(), path, folder: folder.into() }];

        let blocks = [
            ("rust", "assert_eq!(shop::kept(), 1);", "ok"),
            ("rust", "assert_eq!(shop::kept(), 2);", "FAILED"),
            ("rust,no_run", "shop::lost();", "FAILED"),
            ("rust,ignore", "#[tokio::test]\nasync fn f() { shop::kept(); }", "ok"),
            ("rust,ignore", "#[test]\nfn f() { shop::lost(); }", "FAILED"),
        ];
        let page = |(number, (tag, code, _))| {
            (format!("docs/{number}.md"), format!("```{tag}\n{code}\n```\n"))
        };
        let pages: Vec<_> = blocks.into_iter().enumerate().map(page).collect();
        let (status, said) = doctests(folder, &pages, &shop).unwrap().transcript().unwrap();
        assert!(!status.success(), "{said}");
        for (number, (_, code, verdict)) in blocks.into_iter().enumerate() {
            let line = said.lines().find(|line| line.contains(&format!("- page{number} ")));
            assert!(line.is_some_and(|line| line.ends_with(verdict)), "{code}: {said}");
        }
    }
}
