//! What Compose printed: a plan with no refusal has valid specs, each after all that it waits for.
#![no_main]

use compose_plan::Plan;
use libfuzzer_sys::fuzz_target;

fuzz_target!(|json: &str| {
    let Ok(Plan { services, refusals, .. }) = Plan::from_json(json) else { return };
    for (place, service) in services.iter().enumerate().filter(|_| refusals.is_empty()) {
        assert_eq!(service.config.check(), Ok(()));
        assert!(
            service.needs.keys().all(|name| services[..place].iter().any(|it| it.name == *name))
        );
    }
});
