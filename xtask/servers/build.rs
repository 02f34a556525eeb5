//! Takes the manual's Rust snippets out of its pages, for `tests/live/docker/manual.rs` to run.
//!
//! Each goes to `OUT_DIR/PAGE/FUNCTION.rs`, named for its first function. Only the image changes, and a test
//! is marked as live.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

const PAGES: [&str; 5] = [
    "README.md",
    "docs/networks.md",
    "docs/readiness.md",
    "docs/testing.md",
    "docs/walk-through-tests.md",
];

fn main() -> io::Result<()> {
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it"));
    for page in PAGES {
        let (source, folder) = (Path::new("../..").join(page), out.join(page));
        println!("cargo::rerun-if-changed={}", source.display());
        if folder.exists() {
            fs::remove_dir_all(&folder)?;
        }
        fs::create_dir_all(&folder)?;
        for block in fs::read_to_string(source)?.split("```rust").skip(1) {
            let block = block.split_once('\n').unwrap_or_default().1;
            let code = block.split("```").next().unwrap_or(block);
            let Some(function) = first_function(code) else { continue };
            let file = folder.join(format!("{function}.rs"));
            // Of a page's snippets with one name, the first counts.
            if !file.exists() {
                let code = code.replace(r#""postgres:17""#, "servers::postgres().unwrap()");
                fs::write(
                    file,
                    code.replace("#[tokio::test]", "#[tokio::test] #[ignore = \"needs Docker\"]"),
                )?;
            }
        }
    }
    Ok(())
}

fn first_function(code: &str) -> Option<&str> {
    code.split_once("fn ")?.1.split(['(', '<']).next()
}
