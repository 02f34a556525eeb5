//! What the snapshots of `--help` and `--json` promise to scripts, as one sentence each.
//!
//! The command line's own tests keep the snapshots true.

use std::collections::BTreeSet;
use std::fs;

use anyhow::{Result, ensure};

use super::{LATEST, git, released_files};
use crate::process::CommandExt;

pub(super) fn check() -> Result<()> {
    let released = promises(released_files(is_snapshot)?.into_iter().map(|(_, text)| text))?;
    let listed = git(["ls-files", "--cached", "--others", "--exclude-standard"]).read()?;
    let files = listed.lines().filter(|path| is_snapshot(path));
    // A snapshot that was deleted promises nothing.
    let todays = promises(files.flat_map(|path| fs::read_to_string(crate::root().join(path))))?;
    let broken: Vec<_> = released.difference(&todays).map(String::as_str).collect();
    ensure!(
        broken.is_empty(),
        "these held in the release, and must still:\n  {}",
        broken.join("\n  ")
    );
    println!("All {} commands, flags, keys and types of {LATEST:.7} remain.", released.len());
    Ok(())
}

fn is_snapshot(path: &str) -> bool {
    path.starts_with("crates/sandkeep/tests/") && path.ends_with(".snap")
}

fn promises(snapshots: impl Iterator<Item = String>) -> Result<BTreeSet<String>> {
    let (mut help, mut json) = (BTreeSet::new(), BTreeSet::new());
    for snapshot in snapshots {
        match snapshot.split_once("\n---\n") {
            Some((head, body)) if head.contains("expression: pages") => help.extend(of_help(body)),
            Some((head, body)) if head.contains("expression: shapes") => json.extend(of_json(body)),
            _ => {}
        }
    }
    ensure!(!help.is_empty() && !json.is_empty(), "found no snapshots of --help, or of --json");
    Ok(&help | &json)
}

fn of_help(pages: &str) -> BTreeSet<String> {
    let (mut promises, mut verb, mut heading) = (BTreeSet::new(), "", "");
    for line in pages.lines() {
        let entry = line.trim_start();
        let indent = line.len() - entry.len();
        if let Some(page) = line.strip_prefix("======== ") {
            verb = page;
            promises.insert(format!("`{verb}` is a command"));
        } else if indent == 0 {
            heading = line;
        } else if heading == "Commands:" {
            let aliases = entry.split_once("[alias").map_or("", |(_, rest)| rest);
            for alias in aliases.split_whitespace().skip(1) {
                promises.insert(format!(
                    "`{verb} {}` is a command",
                    alias.trim_end_matches([',', ']'])
                ));
            }
        } else if entry.starts_with('-') && indent <= 6 {
            // Such as `-m, --memory <SIZE>`. Two spaces part it from its description.
            let usage = entry.split("  ").next().unwrap_or(entry);
            let words = usage.split([' ', ',']);
            let names: Vec<_> = words.filter(|word| word.starts_with('-')).collect();
            let long = names.last().unwrap_or(&usage).trim_end_matches("...");
            let takes = if usage.contains(" <") { "a value" } else { "no value" };
            promises.insert(format!("`{verb} {long}` takes {takes}"));
            if let [short, _] = names[..] {
                promises.insert(format!("`{verb} {short}` is short for `{long}`"));
            }
        }
    }
    promises
}

/// A key that was only seen as null may gain a type. Any other keeps exactly the types it had.
fn of_json(shapes: &str) -> BTreeSet<String> {
    let (mut promises, mut verb) = (BTreeSet::new(), "");
    for line in shapes.lines() {
        let Some((path, types)) = line.strip_prefix("  ").and_then(|key| key.rsplit_once(": "))
        else {
            verb = line;
            continue;
        };
        promises.insert(format!("`{verb} --json` has {path}"));
        let types: Vec<_> = types.split(" | ").filter(|name| *name != "null").collect();
        if !types.is_empty() {
            promises.insert(format!("`{verb} --json` gives {path} as {}", types.join(" or ")));
        }
    }
    promises
}

#[cfg(test)]
mod tests {
    use super::*;

    const HELP: &str = "\
======== sk
Commands:
  ls  List [alias: ps]

======== sk ls
Options:
  -q, --quiet        Like --short
      --name <NAME>
          --and so on
";
    const JSON: &str = "ls\n  $.name: null | string\n  $.code: null\n";

    fn lost(read: fn(&str) -> BTreeSet<String>, text: &str, from: &str, to: &str) -> String {
        assert!(text.contains(from), "{from}");
        Vec::from_iter(&read(text) - &read(&text.replace(from, to))).join("; ")
    }

    #[test]
    fn each_loss_in_the_help_is_named_and_no_gain_is() {
        for (from, to, expected) in [
            (" [alias: ps]", "", "`sk ps` is a command"),
            ("[alias: ps]", "[aliases: list, ps]", ""),
            ("-q, ", "    ", "`sk ls -q` is short for `--quiet`"),
            ("--quiet", "--quiet <HOW>", "`sk ls --quiet` takes no value"),
            ("--name", "--title", "`sk ls --name` takes a value"),
            ("    --name <NAME>", "-n, --name <WORD>", ""),
            ("--short", "--brief", ""),
            ("--and", "and", ""),
        ] {
            assert_eq!(lost(of_help, HELP, from, to), expected, "{from}");
        }
        assert!(lost(of_help, HELP, "= sk ls", "= sk list").contains("`sk ls` is a command"));
    }

    #[test]
    fn each_loss_in_the_json_is_named_and_no_gain_is() {
        for (from, to, expected) in [
            ("$.code", "$.status", "`ls --json` has $.code"),
            ("string", "number", "`ls --json` gives $.name as string"),
            ("string", "number | string", "`ls --json` gives $.name as string"),
            ("code: null", "code: null | number\n  $.new: array", ""),
        ] {
            assert_eq!(lost(of_json, JSON, from, to), expected, "{from}");
        }
    }
}
