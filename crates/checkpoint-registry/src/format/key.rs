//! The bytes that the name of a seed, or of a reused sandbox, is hashed from.

use jiff::Timestamp;
use sandbox_spec::{Config, PullPolicy, Ready};
use serde::Serialize;

use super::{FormatError, to_json};
use crate::Location;

/// Frozen: a change would rebuild every seed. The first release hashed a blank sandbox's record,
/// which is where the constant keys come from.
#[derive(Serialize)]
struct Key<'a> {
    format: u32,
    id: &'static str,
    name: &'static str,
    backend: &'a str,
    endpoint: &'a str,
    created: Timestamp,
    detached: bool,
    #[serde(with = "super::config")]
    spec: Config,
    workload: Workload,
    ports: [(); 0],
    origin: (),
    hibernation: (),
}

#[derive(Serialize)]
struct Workload {
    argv: [(); 0],
    stop_signal: &'static str,
}

/// Bytes that tell this spec, on this backend, from any other. Every release gives the same ones.
pub fn spec_key(config: &Config, location: &Location) -> Result<Vec<u8>, FormatError> {
    let mut config = config.clone();
    // These change how long a start takes, and nothing in the sandbox.
    (config.pull, config.ready_timeout) = (PullPolicy::default(), None);
    for check in &mut config.ready {
        if let Ready::Health { command, .. } = check {
            *check = command.take().map_or(Ready::HealthCheck, Ready::Exec);
        }
    }
    // The first release could not tell `/folder/` from `/folder/name`.
    config.copies.iter_mut().for_each(|copy| copy.is_exact = false);
    to_json(&Key {
        format: 1,
        id: "0000000000000000",
        name: "any",
        backend: &location.backend,
        endpoint: &location.endpoint,
        created: Timestamp::UNIX_EPOCH,
        detached: false,
        spec: config,
        workload: Workload { argv: [], stop_signal: "TERM" },
        ports: [],
        origin: (),
        hibernation: (),
    })
}
