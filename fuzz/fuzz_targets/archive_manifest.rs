//! An archive's manifest: it survives being saved again, and with no grant it gets nothing of the host's.
#![no_main]

use checkpoint_registry::archive::{Grants, Manifest, needs};
use checkpoint_registry::{Location, RestoreOptions, Stored};
use libfuzzer_sys::fuzz_target;

fuzz_target!(|bytes: &[u8]| {
    let Ok(manifest) = Manifest::decode(bytes) else { return };
    let saved = manifest.encode().expect("what was read can be saved");
    assert_eq!(Manifest::decode(&saved).as_ref(), Ok(&manifest));

    let (asked, unchanged) = (needs(&manifest.config), RestoreOptions::default());
    let shown = || asked.iter().map(|need| need.grant.to_string());
    assert!(!shown().any(|text| text.contains(char::is_control)));
    let copied: Grants = shown().map(|text| text.parse().expect("a grant can be typed")).collect();
    assert_eq!(copied.missing(&manifest.config, &unchanged), []);
    assert_eq!(Grants::default().missing(&manifest.config, &unchanged), asked);

    let location = Location::new("", "");
    let checkpoint = manifest.checkpoint(Default::default(), location, 0.into(), manifest.created);
    let planned = checkpoint.plan(&unchanged).expect("it was checked when read");
    assert!(planned.copies.is_empty());
    if asked.is_empty() {
        assert!(planned.mounts.is_empty() && planned.secrets.is_empty() && !planned.ssh_agent);
        assert!(planned.network.is_none() && planned.require_filtered.is_none());
        assert!(planned.ports.iter().all(|port| port.bind.is_loopback() && port.host.is_none()));
    }
});
