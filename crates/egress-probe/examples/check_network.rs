//! Checks a Docker network with the `docker` command alone: `check_network NETWORK ADDRESS:PORT IMAGE`.

use std::error::Error;
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::process::Command;

use egress_probe::{Firewall, Observations, Platform, Probe, Settings, Verdict};

/// An idle container, which is removed when this is dropped.
struct Container(String);

impl Container {
    fn on(network: &str, image: &str) -> io::Result<Self> {
        let mut run = Command::new("docker");
        let started =
            run.args(["run", "-d", "--network", network, image, "sleep", "600"]).output()?;
        match started.status.success() {
            true => Ok(Self(String::from_utf8_lossy(&started.stdout).trim().to_owned())),
            false => Err(io::Error::other(String::from_utf8_lossy(&started.stderr))),
        }
    }

    fn run(&self, command: Vec<String>) -> io::Result<Vec<u8>> {
        Ok(Command::new("docker").args(["exec", &self.0]).args(command).output()?.stdout)
    }
}

impl Drop for Container {
    fn drop(&mut self) {
        let _ = Command::new("docker").args(["rm", "-f", &self.0]).output();
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let argument = |at, default: &str| std::env::args().nth(at).unwrap_or(default.into());
    let (network, image) = (argument(1, "bridge"), argument(3, "busybox:lab"));
    let mut settings = Settings::default();
    settings.targets.push(argument(2, "203.0.113.2:4444").parse()?);
    let probe = Probe::new(settings, Platform::Docker, RandomState::new().hash_one(()))?;
    let (guest, host) = (Container::on(&network, &image)?, Container::on("host", &image)?);

    let routes = probe.read_survey(&guest.run(probe.survey_command())?)?;
    let listener = probe.read_listener(&host.run(probe.listen_command())?);
    let plan = probe.plan(routes, listener);

    let mut seen = Observations::default();
    seen.guest = plan.read(&guest.run(plan.guest_command())?);
    seen.control = plan.read(&host.run(plan.control_command())?);
    seen.listener = plan.read(&host.run(plan.arrivals_command())?);
    let report = plan.judge(&seen);
    println!("{report}");
    if report.verdict == Verdict::Open && network == "bridge" {
        println!("\nThese rules would close it:\n{}", Firewall::new("docker0", &[])?.script());
    }
    Ok(())
}
