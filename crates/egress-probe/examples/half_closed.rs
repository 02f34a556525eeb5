//! Judges a Docker network that is closed to the outside but not to its host, and prints the cure.

use std::error::Error;

use egress_probe::{Firewall, Observations, Platform, Probe, Settings};

/// What the probe's commands printed, with this nonce taken off each line.
const NONCE: u64 = 0xfeed;
const SURVEY: &str = "route4 default via 172.17.0.1 dev eth0\nroute4 172.17.0.0/16 dev eth0";
const LISTENER: &str =
    "address 3: docker0 inet 172.17.0.1/16 scope global docker0\nlistening 25261";
const GUEST: &str = "connect 0 nc: timed out\nconnect 1 <connected> 68 65 61 72 64 0a";
const CONTROL: &str = "connect 0 <connected>";
const ARRIVALS: &str = "arrival 000000000000feed-guest-1\narrival 000000000000feed-control-1";

fn output(records: &str) -> Vec<u8> {
    let lines = records.lines().chain(["end"]);
    lines.flat_map(|line| format!("{NONCE:016x} {line}\n").into_bytes()).collect()
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut settings = Settings::default();
    settings.targets.push("203.0.113.2:4444".parse()?);
    let probe = Probe::new(settings, Platform::Docker, NONCE)?;
    let routes = probe.read_survey(&output(SURVEY))?;
    let listener = probe.read_listener(&output(LISTENER));
    let plan = probe.plan(routes, listener);

    let mut seen = Observations::default();
    seen.guest = plan.read(&output(GUEST));
    seen.control = plan.read(&output(CONTROL));
    seen.listener = plan.read(&output(ARRIVALS));
    println!("{}\n\n{}", plan.judge(&seen), Firewall::new("docker0", &[])?.script());
    Ok(())
}
