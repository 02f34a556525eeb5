//! Telling the caller about long steps.

use std::fmt;
use std::sync::Arc;

use sandbox_types::{Progress, Step};

/// Passes progress to the client's callback.
#[derive(Clone)]
pub struct Reporter(Arc<dyn Fn(&Progress) + Send + Sync>);

impl Reporter {
    /// Calls `report`, from any thread.
    pub fn new(report: impl Fn(&Progress) + Send + Sync + 'static) -> Self {
        Self(Arc::new(report))
    }

    /// Reports that a step has begun.
    pub fn step(&self, step: Step) {
        tracing::debug!("{step}");
        self.0(&step.at(None, None));
    }

    /// Reports how many bytes a step has moved.
    pub fn bytes(&self, step: Step, done: u64, total: Option<u64>) {
        self.0(&step.at(Some(done), total));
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
