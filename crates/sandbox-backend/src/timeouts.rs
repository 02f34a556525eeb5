//! How long each kind of step may take.

use std::time::Duration;

/// How long each kind of step may take.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Timeouts {
    /// A short call to the backend: 2 minutes.
    pub call: Duration,
    /// A boot, and each foreground on-boot command: 5 minutes.
    pub boot: Duration,
    /// Readiness, unless the spec sets its own: 1 minute.
    pub ready: Duration,
    /// From the stop signal to the kill: 10 seconds.
    pub stop: Duration,
    /// A pull, a load or a capture: 1 hour.
    pub transfer: Duration,
}

impl Default for Timeouts {
    fn default() -> Self {
        let [call, boot, ready, stop, transfer] = [120, 300, 60, 10, 3600].map(Duration::from_secs);
        Self { call, boot, ready, stop, transfer }
    }
}

impl Timeouts {
    /// Sets [`call`](#structfield.call).
    #[must_use]
    pub fn call(self, call: Duration) -> Self {
        Self { call, ..self }
    }

    /// Sets [`boot`](#structfield.boot).
    #[must_use]
    pub fn boot(self, boot: Duration) -> Self {
        Self { boot, ..self }
    }

    /// Sets [`ready`](#structfield.ready).
    #[must_use]
    pub fn ready(self, ready: Duration) -> Self {
        Self { ready, ..self }
    }

    /// Sets [`stop`](#structfield.stop).
    #[must_use]
    pub fn stop(self, stop: Duration) -> Self {
        Self { stop, ..self }
    }

    /// Sets [`transfer`](#structfield.transfer).
    #[must_use]
    pub fn transfer(self, transfer: Duration) -> Self {
        Self { transfer, ..self }
    }
}
