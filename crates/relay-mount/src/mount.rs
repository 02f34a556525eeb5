//! The checks that make a mount's options safe to hand to the binary.

use std::time::Duration;

use sha2::{Digest, Sha256};

use crate::{Error, Options};

const MAX_TEXT: usize = 1024;
const MAX_ITEMS: usize = 64;
const MAX_DURATION: Duration = Duration::from_secs(24 * 60 * 60);

/// [`Options`] that have been checked and put in normal form.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Mount(Options);

impl Mount {
    /// Checks `options`. Nested roots are collapsed, and a root's trailing `/**` is dropped.
    pub fn new(mut options: Options) -> Result<Self, Error> {
        check_url(&options.url)?;
        text("workspace", &options.workspace)?;
        options.dir = path("folder", &options.dir)?;
        require(options.dir != "/", "folder", "/", "the guest's whole disk would be uploaded")?;
        mirrorable("folder", &options.dir)?;
        text("binary", &options.binary)?;
        let is_name = !options.binary.contains('/') && !options.binary.starts_with('-');
        let rule = "give an absolute path, or a name on the guest's PATH";
        require(is_name || options.binary.starts_with('/'), "binary", &options.binary, rule)?;
        for (option, value) in [("log", &mut options.log), ("state folder", &mut options.state_dir)]
        {
            if let Some(value) = value {
                *value = path(option, value)?;
                let rule = "it would be uploaded; keep it outside the mounted folder";
                require(!within(value, &options.dir), option, value, rule)?;
            }
        }

        options.state_dir.iter().try_for_each(|folder| mirrorable("state folder", folder))?;

        options.roots = outermost("root", &options.roots)?;
        for root in &options.roots {
            mirrorable("root", root)?;
            require(!root.contains('\\'), "root", root, "relayfile-mount reads a backslash as /")?;
        }
        options.draft_folders = outermost("draft folder", &options.draft_folders)?;
        options.preload = remote_paths("preload path", &options.preload)?;
        for (option, paths) in
            [("preload path", &options.preload), ("draft folder", &options.draft_folders)]
        {
            for path in paths {
                let mounted = options.roots.iter().any(|root| overlap(path, root));
                require(mounted, option, path, "it is in none of the roots")?;
            }
        }
        check_patterns(&options.draft_patterns)?;
        check_durations(&options)?;
        Ok(Self(options))
    }

    /// The options, in normal form.
    pub fn options(&self) -> &Options {
        &self.0
    }

    /// Names the mount's own folders in the guest.
    pub(crate) fn id(&self) -> String {
        digest(&[&self.0.dir])
    }

    /// Names a root's private state, which is only good for this server, workspace and mirror.
    pub(crate) fn state_key(&self, root: &str) -> String {
        digest(&[self.0.url.trim_end_matches('/'), &self.0.workspace, &self.0.dir, root])
    }
}

fn digest(parts: &[&str]) -> String {
    format!("{:.16x}", Sha256::digest(parts.join("\0")))
}

/// Whether `path` is `folder` or lies under it. Both are in normal form.
pub(crate) fn within(path: &str, folder: &str) -> bool {
    let rest = path.strip_prefix(folder.trim_end_matches('/'));
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

pub(crate) fn overlap(one: &str, other: &str) -> bool {
    within(one, other) || within(other, one)
}

pub(crate) fn require(
    holds: bool,
    option: &'static str,
    value: &str,
    rule: &'static str,
) -> Result<(), Error> {
    if holds {
        return Ok(());
    }
    Err(Error::Invalid { option, value: value.chars().take(200).collect(), rule })
}

fn text(option: &'static str, value: &str) -> Result<(), Error> {
    require(!value.is_empty(), option, value, "it cannot be empty")?;
    require(value.len() <= MAX_TEXT, option, value, "the limit is 1024 bytes")?;
    require(!value.contains('\0'), option, value, "it cannot hold a NUL")?;
    require(
        value.trim() == value,
        option,
        value,
        "relayfile-mount would drop the space at its edge",
    )
}

fn mirrorable(option: &'static str, path: &str) -> Result<(), Error> {
    require(
        !path.contains(char::is_control),
        option,
        path,
        "relayfile-mount refuses control characters",
    )
}

fn check_url(url: &str) -> Result<(), Error> {
    let rest = url.strip_prefix("https://").or_else(|| url.strip_prefix("http://"));
    let host = rest.unwrap_or(url).split('/').next().unwrap_or_default();
    require(
        !host.contains('@'),
        "URL",
        "...@...",
        "a password in it would show in the process list",
    )?;
    text("URL", url)?;
    let plain =
        !url.contains(|c: char| c.is_whitespace() || c.is_control() || c == '?' || c == '#');
    require(
        rest.is_some() && !host.is_empty() && plain,
        "URL",
        url,
        "write it as https://HOST[:PORT][/PATH]",
    )
}

pub(crate) fn path(option: &'static str, value: &str) -> Result<String, Error> {
    require(value.starts_with('/'), option, value, "it must start with /")?;
    let parts: Vec<_> = value.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
    require(!parts.contains(&".."), option, value, "write it without ..")?;
    let normal = format!("/{}", parts.join("/"));
    text(option, &normal)?;
    Ok(normal)
}

fn remote_paths(option: &'static str, values: &[String]) -> Result<Vec<String>, Error> {
    require(values.len() <= MAX_ITEMS, option, "...", "the limit is 64 of them")?;
    let normal = |value: &String| {
        let folder = value.strip_suffix("**").filter(|rest| rest.ends_with('/')).unwrap_or(value);
        require(!folder.contains('*'), option, value, "the only wildcard allowed is a final /**")?;
        path(option, folder)
    };
    values.iter().map(normal).collect()
}

/// The folders that lie in no other, or `/` for none.
fn outermost(option: &'static str, values: &[String]) -> Result<Vec<String>, Error> {
    let mut folders = remote_paths(option, values)?;
    folders.sort();
    let mut kept: Vec<String> = Vec::new();
    for folder in folders {
        if !kept.iter().any(|outer| within(&folder, outer)) {
            kept.push(folder);
        }
    }
    Ok(if kept.is_empty() { vec!["/".into()] } else { kept })
}

fn check_patterns(patterns: &[String]) -> Result<(), Error> {
    let option = "draft pattern";
    require((1..=MAX_ITEMS).contains(&patterns.len()), option, "...", "give from 1 to 64 of them")?;
    patterns.iter().try_for_each(|pattern| {
        text(option, pattern)?;
        require(
            !pattern.contains('/'),
            option,
            pattern,
            "it matches a file name; set the draft folders too",
        )
    })
}

fn check_durations(options: &Options) -> Result<(), Error> {
    let second = Duration::from_secs(1);
    let rule = "it must be from 1 s to 24 h";
    [
        ("interval", options.interval, second, rule),
        ("idle timeout", options.idle_timeout, second, rule),
        ("sync deadline", options.sync_deadline, second, rule),
        ("flush timeout", options.flush_timeout, 2 * second, "it must be from 2 s to 24 h"),
        ("receipt wait", options.receipt_wait, Duration::ZERO, "the limit is 24 h"),
    ]
    .into_iter()
    .try_for_each(|(option, value, least, rule)| {
        require((least..=MAX_DURATION).contains(&value), option, &format!("{value:?}"), rule)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mount(change: impl FnOnce(&mut Options)) -> Result<Mount, Error> {
        let mut options = Options::new("https://relay.test", "ws", "/work");
        change(&mut options);
        Mount::new(options)
    }

    #[test]
    fn roots_are_put_in_normal_form() {
        let given = ["/a/b", "//a/**", "/a b", "/ab/./c/", "/a"].map(String::from);
        assert_eq!(mount(|o| o.roots = given.into()).unwrap().0.roots, ["/a", "/a b", "/ab/c"]);
        assert_eq!(mount(|o| o.roots = vec!["/**".into()]).unwrap().0.roots, ["/"]);
    }

    #[test]
    fn each_bad_option_is_named() {
        type Change = fn(&mut Options);
        let cases: [(&str, Change); 17] = [
            ("URL", |o| o.url = "relay.test".into()),
            ("URL", |o| o.url = "https://me:hunter2@relay.test".into()),
            ("workspace", |o| o.workspace = String::new()),
            ("folder", |o| o.dir = "work".into()),
            ("folder", |o| o.dir = "//".into()),
            ("folder", |o| o.dir = "/work /".into()),
            ("folder", |o| o.dir = "/a\nb".into()),
            ("root", |o| o.roots = vec![r"/a\b".into()]),
            ("root", |o| o.roots = vec!["slack".into()]),
            ("root", |o| o.roots = vec!["/slack/*/messages".into()]),
            ("root", |o| o.roots = vec!["/../etc".into()]),
            ("root", |o| o.roots = vec!["/a".into(); 65]),
            ("log", |o| o.log = Some("/work//log".into())),
            ("preload path", |o| (o.roots, o.preload) = (vec!["/a".into()], vec!["/ab".into()])),
            ("draft pattern", |o| o.draft_patterns.clear()),
            ("flush timeout", |o| o.flush_timeout = Duration::from_secs(1)),
            ("sync deadline", |o| o.sync_deadline = Duration::MAX),
        ];
        for (expected, change) in cases {
            let error = mount(change).unwrap_err();
            assert!(
                matches!(error, Error::Invalid { option, .. } if option == expected),
                "{error}"
            );
            assert!(!error.to_string().contains("hunter2"));
        }
    }
}
