//! OCI image references.

use crate::names::checked_text;

checked_text!(
    /// An image reference, `[REGISTRY/]NAME[:TAG][@DIGEST]`. It is never a host path.
    ImageRef,
    "image",
    "use [REGISTRY/]NAME[:TAG][@DIGEST] with a lowercase name; load an archive before you run it",
    |text| text.len() <= 1024 && Parts::of(text).are_valid()
);

impl ImageRef {
    /// The registry's host and port, or `None` for Docker Hub's short names.
    pub fn registry(&self) -> Option<&str> {
        Parts::of(self.as_str()).registry
    }

    /// Whether it has a tag or a digest. Without either it stands for `latest`.
    pub fn is_versioned(&self) -> bool {
        let parts = Parts::of(self.as_str());
        parts.tag.is_some() || parts.digest.is_some()
    }
}

struct Parts<'a> {
    registry: Option<&'a str>,
    repository: &'a str,
    tag: Option<&'a str>,
    digest: Option<&'a str>,
}

impl<'a> Parts<'a> {
    fn of(text: &'a str) -> Self {
        let (text, digest) = split_off(text, '@');
        let (registry, text) = match text.split_once('/') {
            Some((host, rest)) if is_registry(host) => (Some(host), rest),
            _ => (None, text),
        };
        let (repository, tag) = split_off(text, ':');
        Self { registry, repository, tag, digest }
    }

    fn are_valid(&self) -> bool {
        self.registry.is_none_or(|host| is_word(host, "._-:") || is_ipv6_host(host))
            && self.repository.split('/').all(|part| is_word(part, "._-") && is_lowercase(part))
            && self.tag.is_none_or(|tag| is_word(&tag.replace('_', "0"), ".-"))
            && self.digest.is_none_or(|digest| is_word(digest, ":") && digest.contains(':'))
    }
}

/// Docker's rule for a reference's first part. No repository's name has a capital letter.
fn is_registry(first: &str) -> bool {
    first.contains(['.', ':']) || first == "localhost" || !is_lowercase(first)
}

/// `[ADDRESS]` or `[ADDRESS]:PORT`.
fn is_ipv6_host(host: &str) -> bool {
    let is_all = |text: &str, allows: fn(u8) -> bool| !text.is_empty() && text.bytes().all(allows);
    let is_port = |port| is_all(port, |b| b.is_ascii_digit());
    host.strip_prefix('[').and_then(|host| host.split_once(']')).is_some_and(|(address, rest)| {
        is_all(address, |b| b.is_ascii_hexdigit() || b == b':')
            && (rest.is_empty() || rest.strip_prefix(':').is_some_and(is_port))
    })
}

fn is_lowercase(text: &str) -> bool {
    !text.bytes().any(|b| b.is_ascii_uppercase())
}

fn split_off(text: &str, separator: char) -> (&str, Option<&str>) {
    text.split_once(separator).map_or((text, None), |(head, tail)| (head, Some(tail)))
}

fn is_word(text: &str, punctuation: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c))
}
