//! Handing text to a guest's shell.

/// The one program that a guest must have.
pub const SHELL: &str = "/bin/sh";

/// The argv that runs the script `text` with `args`. The usual folders are added to its `PATH`.
pub fn script(text: &str, args: &[&str]) -> Vec<String> {
    inline(&format!("PATH=$PATH:/usr/sbin:/usr/bin:/sbin:/bin\n{text}"), args)
}

/// Like [`script`], for one that starts a user's command, whose `PATH` must stay as it is.
pub(crate) fn inline(text: &str, args: &[&str]) -> Vec<String> {
    [SHELL, "-c", text, "sandkeep"].iter().chain(args).map(|word| (*word).to_owned()).collect()
}

/// `text` as one word of shell text. No shell can hold a NUL, so refuse that beforehand.
pub fn quote(text: &str) -> String {
    let quoted = shlex::Quoter::new().allow_nul(true).quote(text);
    quoted.expect("only a NUL can be refused").into_owned()
}
