//! The registry's stored formats: a record survives being saved again, and a restore keeps its policy.
#![no_main]

use std::fmt::Debug;

use checkpoint_registry::history::{Annotation, Lineage};
use checkpoint_registry::{ArtifactRecord, Checkpoint, RestoreOptions, SandboxRecord, Stored};
use libfuzzer_sys::fuzz_target;

fuzz_target!(|bytes: &[u8]| {
    round_trip::<ArtifactRecord>(bytes);
    round_trip::<SandboxRecord>(bytes);
    round_trip::<Annotation>(bytes);
    round_trip::<Lineage>(bytes);
    let Some(checkpoint) = round_trip::<Checkpoint>(bytes) else { return };

    let planned = checkpoint.plan(&RestoreOptions::default()).expect("it was checked when read");
    let stored = checkpoint.config;
    assert!(planned.ports.iter().all(|port| port.host.is_none()));
    assert_eq!(
        (planned.policy, planned.network, planned.limits, planned.user, planned.mounts),
        (stored.policy, stored.network, stored.limits, stored.user, stored.mounts)
    );
});

fn round_trip<T: Stored + Debug + PartialEq>(bytes: &[u8]) -> Option<T> {
    let record = T::decode(bytes).ok()?;
    let saved = record.encode().expect("what was read can be saved");
    assert_eq!(T::decode(&saved).as_ref(), Ok(&record));
    assert!(T::decode(&saved[..saved.len() / 2]).is_err(), "half a record was accepted");
    Some(record)
}
