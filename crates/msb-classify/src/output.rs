//! Reads the plain-text output of commands that succeeded.

use crate::text;

/// The artifact that `snapshot create`, `snapshot save` or `snapshot load` printed on stdout.
///
/// That is the one line that is an absolute Unix or Windows path, and it must be the last. With
/// none, or several (a load of several archives), the answer is `None`, never a guess.
pub fn artifact_path(stdout: &str) -> Option<&str> {
    let lines = stdout.trim_start_matches(text::BOM).lines();
    let mut lines = lines.map(|line| line.trim_end_matches('\r')).rev();
    let path = lines.find(|line| !line.trim().is_empty())?;
    (is_absolute(path) && !lines.any(is_absolute)).then_some(path)
}

/// Judged by its text alone, since the output may come from another operating system.
pub(crate) fn is_absolute(path: &str) -> bool {
    let rooted = matches!(
        path.as_bytes(),
        [b'/', _, ..] | [b'\\', b'\\', _, ..] | [b'A'..=b'Z' | b'a'..=b'z', b':', b'\\' | b'/', ..]
    );
    rooted && !path.contains(char::is_control)
}

/// The references that `msb load` reported on stderr, in order.
pub fn loaded_images(stderr: &str) -> Vec<String> {
    text::clean(stderr)
        .lines()
        .filter_map(|line| {
            let mut words = line.split_whitespace();
            match (words.next()?, words.next()?, words.next()?) {
                ("✓", "Loaded", reference) => Some(reference.to_owned()),
                _ => None,
            }
        })
        .collect()
}
