//! The programs that the tests run on the host.

use std::process::Command;

use anyhow::{Result, ensure};

use crate::process::CommandExt;
use crate::site::{has_static_busybox, on_path};

/// Each program, and the Debian package that has it. The labs install their own.
const PROGRAMS: [(&str, &str); 11] = [
    ("curl", "curl"),
    ("dash", "dash"),
    ("git", "git"),
    ("npm", "npm"),
    ("openssl", "openssl"),
    ("python3", "python3"),
    ("shellcheck", "shellcheck"),
    ("socat", "socat"),
    ("ssh-agent", "openssh-client"),
    ("strace", "strace"),
    ("tinyproxy", "tinyproxy-bin"),
];

/// As root on Debian, installs what is missing. Anywhere else, fails and names all of it.
pub(super) fn provide(with_servers: bool) -> Result<()> {
    let missing = missing_packages();
    // The Postgres and Redis images are made from Debian's packages.
    let needs_lists = with_servers && !servers::are_built();
    if missing.is_empty() && !needs_lists {
        return Ok(());
    }
    if on_path("apt-get").is_some() && Command::new("id").arg("-u").read()?.trim() == "0" {
        eprintln!("updating apt's lists of packages");
        apt_get("update").run_quietly()?;
        if !missing.is_empty() {
            eprintln!("installing Debian's {}", missing.join(", "));
            apt_get("install").arg("--no-install-recommends").args(missing).run_quietly()?;
        }
        return Ok(());
    }

    let mut lacks = Vec::new();
    if !missing.is_empty() {
        lacks.push(format!("programs: on Debian, `apt-get install {}`", missing.join(" ")));
    }
    if needs_lists && !succeeds(&["apt-cache", "show", "postgresql", "redis-server"]) {
        lacks.push("Debian's lists of packages, to make two images from: `apt-get update`".into());
    }
    ensure!(lacks.is_empty(), "the tests need what this machine lacks:\n  {}", lacks.join("\n  "));
    Ok(())
}

fn missing_packages() -> Vec<&'static str> {
    let absent = PROGRAMS.into_iter().filter(|(program, _)| on_path(program).is_none());
    let mut missing: Vec<_> = absent.map(|(_, package)| package).collect();
    if !has_static_busybox() {
        missing.push("busybox-static");
    }
    if !succeeds(&["python3", "-c", "import pip"]) {
        missing.push("python3-pip");
    }
    missing
}

fn apt_get(verb: &str) -> Command {
    let mut command = Command::new("apt-get");
    command.env("DEBIAN_FRONTEND", "noninteractive").args([verb, "--yes"]);
    command
}

fn succeeds(argv: &[&str]) -> bool {
    Command::new(argv[0]).args(&argv[1..]).run_quietly().is_ok()
}
