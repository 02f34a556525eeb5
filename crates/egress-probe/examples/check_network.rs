//! Checks a Docker network with nothing but this crate and the `docker` client.
//!
//! ```sh
//! SANDBOX_EGRESS_PROBE_TARGETS=192.0.2.1:443 cargo run --example check_network -- NETWORK IMAGE [DNS-NAME]
//! ```

use std::error::Error;
use std::hash::{BuildHasher, RandomState};
use std::process::Command;
use std::{env, io, thread};

use egress_probe::{Observations, Platform, Probe, Settings};

fn main() -> Result<(), Box<dyn Error>> {
    let mut args = env::args().skip(1);
    let (Some(network), Some(image)) = (args.next(), args.next()) else {
        return Err("usage: check_network NETWORK IMAGE [DNS-NAME]".into());
    };
    let mut settings = Settings::from_vars(|name| env::var(name).ok())?;
    settings.dns_name = args.next().map(|name| name.parse()).transpose()?;
    let nonce = RandomState::new().hash_one(());
    let probe = Probe::new(settings, Platform::Docker, nonce)?;

    let guest = Container::start(format!("probe-{nonce:x}-guest"), &network, &image)?;
    let host = Container::start(format!("probe-{nonce:x}-host"), "host", &image)?;
    let routes = probe.read_survey(&guest.exec(probe.survey_command())?)?;
    let listener = probe.read_listener(&host.exec(probe.listen_command())?);
    let plan = probe.plan(routes, listener);

    let (dials, controls) = thread::scope(|scope| {
        let controls = scope.spawn(|| host.exec(plan.control_command()));
        (guest.exec(plan.guest_command()), controls.join().expect("exec does not panic"))
    });
    let mut seen = Observations::default();
    seen.guest = plan.read(&dials?);
    seen.control = plan.read(&controls?);
    seen.listener = plan.read(&host.exec(plan.arrivals_command())?);
    println!("{}", plan.judge(&seen));
    Ok(())
}

struct Container(String);

impl Container {
    fn start(name: String, network: &str, image: &str) -> io::Result<Self> {
        let container = Self(name);
        let started = Command::new("docker")
            .args(["run", "-d", "--cap-drop=ALL", "--read-only", "--name", &container.0])
            .args(["--network", network, "--", image, "sleep", "120"])
            .output()?;
        if !started.status.success() {
            return Err(io::Error::other(String::from_utf8_lossy(&started.stderr)));
        }
        Ok(container)
    }

    fn exec(&self, command: Vec<String>) -> io::Result<Vec<u8>> {
        Ok(Command::new("docker").args(["exec", &self.0]).args(command).output()?.stdout)
    }
}

impl Drop for Container {
    fn drop(&mut self) {
        let _ = Command::new("docker").args(["rm", "-f", &self.0]).output();
    }
}
