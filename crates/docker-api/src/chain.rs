//! When to flatten a chain of commits. Each adds a layer, and keeps what that layer hides.

/// The most layers that a commit may rest on. An engine refuses to stack over 125.
pub const LAYER_LIMIT: usize = 100;

/// Hidden bytes that are never worth a copy of the whole.
const SLACK: u64 = 2 << 20;

/// The sizes of a container's layers, in bytes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Chain {
    /// Of the image that the chain began with, or was last flattened into.
    pub base: u64,
    /// Of each commit since, and of the container's own writes.
    pub commits: Vec<u64>,
}

impl Chain {
    /// Whether it is too small to hide much, whatever its files are.
    pub fn is_small(&self) -> bool {
        self.stored() <= 2 * SLACK
    }

    /// Whether a third of it is hidden, given the size of the files that exist.
    ///
    /// Without that size, each commit is taken to have rewritten the last. Either way a flattening
    /// costs at most three times what was written or deleted since the one before.
    pub fn is_wasteful(&self, existing: Option<u64>) -> bool {
        let guess = || self.base.saturating_add(self.commits.iter().copied().max().unwrap_or(0));
        let existing = existing.unwrap_or_else(guess);
        self.stored().saturating_sub(existing) > existing / 2 + SLACK
    }

    fn stored(&self) -> u64 {
        self.commits.iter().fold(self.base, |sum, size| sum.saturating_add(*size))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MB: u64 = 1 << 20;

    #[test]
    fn rewrites_and_deletions_are_waste_and_growth_is_not() {
        let chain = Chain { base: 2 * MB, commits: vec![10 * MB, 10 * MB] };
        assert!(!chain.is_wasteful(Some(22 * MB)));
        assert!(chain.is_wasteful(Some(12 * MB)) && chain.is_wasteful(None));
        let deleted = Chain { base: 100 * MB, commits: vec![0] };
        assert!(deleted.is_wasteful(Some(2 * MB)) && !deleted.is_wasteful(None));
    }
}
