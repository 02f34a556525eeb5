//! OCI image references.

use crate::names::checked_text;

checked_text!(
    /// An image reference, `[REGISTRY/]NAME[:TAG][@DIGEST]`. It is never a host path.
    ImageRef,
    "image",
    "use [REGISTRY/]NAME[:TAG][@DIGEST] with a lowercase name; load an archive before you run it",
    |text| text.len() <= 512 && Parts::of(text).are_valid()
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
            Some((host, rest)) if host.contains(['.', ':']) || host == "localhost" => {
                (Some(host), rest)
            }
            _ => (None, text),
        };
        let (repository, tag) = split_off(text, ':');
        Self { registry, repository, tag, digest }
    }

    fn are_valid(&self) -> bool {
        let is_lowercase = |part: &str| !part.bytes().any(|b| b.is_ascii_uppercase());
        self.registry.is_none_or(|host| is_word(host, ".-:"))
            && self.repository.split('/').all(|part| is_word(part, "._-") && is_lowercase(part))
            && self.tag.is_none_or(|tag| is_word(tag.trim_start_matches('_'), "._-"))
            && self.digest.is_none_or(|digest| is_word(digest, ":") && digest.contains(':'))
    }
}

fn split_off(text: &str, separator: char) -> (&str, Option<&str>) {
    text.split_once(separator).map_or((text, None), |(head, tail)| (head, Some(tail)))
}

fn is_word(text: &str, punctuation: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c))
}
