//! Where a long step has got to.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

/// A step, and the bytes that it has moved.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Progress {
    /// The step, which displays as in `pulling postgres:17`.
    pub step: Step,
    /// The bytes moved so far, if the step moves any.
    pub done: Option<u64>,
    /// The bytes to move in all, if that is known.
    pub total: Option<u64>,
}

/// An action on a subject.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Step {
    /// What is being done. Branch on this.
    pub action: Action,
    /// What it is done to, for people: a name, a path or a few words.
    pub subject: String,
}

/// Declares [`Action`], with the text that comes before and after each one's subject.
macro_rules! actions {
    ($($action:ident = $before:literal $($after:literal)?,)*) => {
        /// What a [`Step`] does.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
        #[serde(rename_all = "kebab-case")]
        #[non_exhaustive]
        pub enum Action {
            $(#[doc = concat!("Displays as `", $before, " SUBJECT", $(" ", $after,)? "`.")] $action,)*
        }

        impl Display for Step {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                let subject = &self.subject;
                f.pad(&match self.action {
                    $(Action::$action => [$before, subject.as_str(), $($after)?].join(" "),)*
                })
            }
        }
    };
}

actions! {
    Pull = "pulling",
    BuildImage = "building the image",
    BuildSeed = "building",
    Start = "starting",
    RunOnBoot = "running",
    WaitUntilReady = "waiting for" "to be ready",
    WaitForLock = "waiting for another caller to finish",
    Stop = "stopping",
    Save = "saving",
    Restore = "restoring",
    Wake = "waking",
    Compare = "comparing",
    Check = "checking",
    Load = "loading",
    Read = "reading",
    Write = "writing",
    Pack = "packing",
    Send = "sending",
}

impl Action {
    /// The step that does this to `subject`.
    pub fn on(self, subject: impl Display) -> Step {
        Step { action: self, subject: subject.to_string() }
    }
}

impl Step {
    /// The step's progress after `done` of `total` bytes. Both are `None` as it begins.
    pub fn at(self, done: Option<u64>, total: Option<u64>) -> Progress {
        Progress { step: self, done, total }
    }
}
