//! Compiles the code in the manual, as doctests.

macro_rules! pages {
    ($($(#[$needs:meta])? $name:ident: $path:literal,)*) => {
        $(
            #[cfg(doctest)]
            $(#[$needs])?
            #[doc = include_str!(concat!("../../../", $path))]
            struct $name;
        )*

        #[cfg(test)]
        const PAGES: &[&str] = &[$($path),*];
    };
}

pages! {
    Readme: "README.md",
    AgentJobs: "docs/agent-jobs.md",
    #[cfg(feature = "oci")]
    Archives: "docs/archives.md",
    Checkpoints: "docs/checkpoints.md",
    Commands: "docs/commands.md",
    Errors: "docs/errors.md",
    Migrating: "docs/migrating.md",
    Networks: "docs/networks.md",
    Readiness: "docs/readiness.md",
    Sandboxes: "docs/sandboxes.md",
    Testing: "docs/testing.md",
    Turns: "docs/turns.md",
}

#[test]
fn each_page_with_code_is_compiled() {
    let docs = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs");
    for page in docs.read_dir().unwrap().map(Result::unwrap).filter(|it| it.path().is_file()) {
        // xtask/servers builds and runs the code that is marked `ignore`.
        let text = std::fs::read_to_string(page.path()).unwrap().replace("```rust,ignore", "");
        // sandbox-stacks compiles the page that uses it.
        let has_code = text.contains("```rust") && !text.contains("use sandbox_stacks");
        let path = format!("docs/{}", page.file_name().display());
        // sandbox-servers compiles its own page.
        let is_compiled = PAGES.contains(&path.as_str()) || path == "docs/servers.md";
        assert_eq!(is_compiled, has_code, "{path}");
    }
}
