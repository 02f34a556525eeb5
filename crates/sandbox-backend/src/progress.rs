//! Telling the caller about long steps.

use std::fmt;
use std::sync::Arc;

/// Where a long step has got to.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// The step, such as `pulling postgres:17`.
    pub step: String,
    /// The bytes moved so far, if the step moves any.
    pub done: Option<u64>,
    /// The bytes to move in all, if that is known.
    pub total: Option<u64>,
}

/// Passes progress to the client's callback.
#[derive(Clone)]
pub struct Reporter(Arc<dyn Fn(&Progress) + Send + Sync>);

impl Reporter {
    /// Calls `report`, from any thread.
    pub fn new(report: impl Fn(&Progress) + Send + Sync + 'static) -> Self {
        Self(Arc::new(report))
    }

    /// Reports that a step has begun.
    pub fn step(&self, step: impl Into<String>) {
        let step = step.into();
        tracing::debug!("{step}");
        self.0(&Progress { step, done: None, total: None });
    }

    /// Reports how many bytes a step has moved.
    pub fn bytes(&self, step: impl Into<String>, done: u64, total: Option<u64>) {
        self.0(&Progress { step: step.into(), done: Some(done), total });
    }
}

impl Default for Reporter {
    fn default() -> Self {
        Self(Arc::new(|_| {}))
    }
}

impl fmt::Debug for Reporter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Reporter")
    }
}
