//! The egress probe's variables, a line each: a target is always another machine.
#![no_main]

use egress_probe::Settings;
use libfuzzer_sys::fuzz_target;

fuzz_target!(|text: &str| {
    let variable = |name: &str| {
        let value = text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix('='));
        value.map(str::to_owned)
    };
    let Ok(settings) = Settings::from_vars(variable) else { return };

    assert!((500..=15_000).contains(&settings.timeout.get().as_millis()));
    assert!(!settings.allowed_host_ports.contains(&0));
    for target in settings.targets {
        assert_eq!(target.to_string().parse().ok(), Some(target));
        let ip = target.address().ip().to_canonical();
        assert!(!ip.is_loopback() && !ip.is_unspecified() && target.address().port() != 0);
    }
});
