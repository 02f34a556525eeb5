//! Which checkpoint came from which.

use jiff::Timestamp;

use crate::Id;

/// How far back a parent is looked for, when those between have been removed.
const DEPTH: usize = 100;

/// Where a sandbox's files came from, and which states they have passed through.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Lineage {
    /// The artifacts that it descends from, nearest first.
    pub ancestors: Vec<Id>,
    /// When its present file system was in each state, latest first. `None` is its start.
    pub passed: Vec<(Option<Id>, Timestamp)>,
    /// Whether any checkpoint is to be removed with it.
    pub owns_checkpoints: bool,
}

impl Lineage {
    /// Notes that its files were, at `time`, those of an artifact or of its start.
    pub fn pass(&mut self, state: Option<Id>, time: Timestamp) {
        self.passed.insert(0, (state, time));
        self.passed.truncate(DEPTH);
    }

    /// When it was in that state, if it has not been made anew since.
    pub fn passed_at(&self, state: Option<Id>) -> Option<Timestamp> {
        self.passed.iter().find(|(passed, _)| *passed == state).map(|(_, time)| *time)
    }

    /// Makes it the child of `artifact`, which has these `ancestors`.
    pub fn descend(&mut self, artifact: Id, ancestors: &[Id]) {
        self.ancestors = [artifact].iter().chain(ancestors).take(DEPTH).copied().collect();
    }
}
