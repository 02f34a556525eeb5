//! A service's `healthcheck`, as a readiness check.

use std::time::Duration;

use jiff::SignedDuration;
use sandbox_spec::{Config, Ready};

use crate::section::Section;

/// Docker's own values for the keys that are left out.
const INTERVAL_AND_TIMEOUT: Duration = Duration::from_secs(30);
const RETRIES: u32 = 3;

pub(crate) fn read(service: &mut Section<'_>, config: &mut Config) {
    let Some(mut keys) = service.optional("healthcheck") else { return };
    let test: Vec<String> = keys.take_or_default("test");
    let timeout = positive_time(&mut keys, "timeout");
    let health = |command| Some(Ready::health_check_with(command, timeout));
    let check = match test.split_first().map(|(kind, words)| (kind.as_str(), words)) {
        _ if keys.is_set("disable") => None,
        Some(("NONE", _)) => None,
        None => health(None),
        Some(("CMD", words)) => health(Some(words.to_vec())),
        Some(("CMD-SHELL", [script, ..])) => {
            health(Some(["sh", "-c", script].map(Into::into).into()))
        }
        Some(_) => {
            keys.refuse("test", "give CMD and a program, CMD-SHELL and a script, or NONE");
            None
        }
    };
    let allowed = time_allowed(&mut keys, timeout.unwrap_or(INTERVAL_AND_TIMEOUT));
    config.ready_timeout = check.as_ref().map(|_| allowed);
    config.ready.extend(check);
}

/// The longest that Docker could take to call it unhealthy. We try far more often within that.
fn time_allowed(keys: &mut Section<'_>, timeout: Duration) -> Duration {
    keys.skip(&["start_interval"]);
    let retries = keys.take("retries").filter(|count| *count > 0).unwrap_or(RETRIES);
    let interval = positive_time(keys, "interval").unwrap_or(INTERVAL_AND_TIMEOUT);
    let tries = interval.saturating_add(timeout).saturating_mul(retries);
    tries.saturating_add(positive_time(keys, "start_period").unwrap_or_default())
}

fn positive_time(keys: &mut Section<'_>, key: &'static str) -> Option<Duration> {
    let time = keys.parse::<SignedDuration>(key).filter(SignedDuration::is_positive);
    time.map(SignedDuration::unsigned_abs)
}
