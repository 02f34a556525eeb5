//! The cases that need booted guests, recorded in kvm-lab.

use std::fs;

use anyhow::{Context, Result};
use testkit::Image;

use super::{Recorder, Reply};
use crate::process::CommandExt;
use crate::site::{Backend, IMAGE, Site, variable};

/// What the captures call the scratch folder.
const SCRATCH: &str = "/mnt";

/// The files and listeners that the cases use. A closed port would look like a denied one, so
/// the ports that a guest must not reach have listeners too.
const SET_UP: &str = r#"
mkdir -p "$1/ws" && cd "$1" && echo hello >ws/f && echo text >in.txt && msb load -i "$2" || exit
listen() { "$@" -e echo WORLD >/dev/null 2>&1 & echo $! >>listeners; }
listen nsenter --net=/run/netns/lab-world busybox nc -ll -p 4444
listen nsenter --net=/run/netns/lab-world busybox nc -ll -p 4445
listen busybox nc -ll -p 5555
"#;
const TEAR_DOWN: &str = r#"xargs -r kill <"$1/listeners"; msb ls -q | xargs -r msb rm -f"#;

pub(super) struct Lab {
    site: Site,
}

impl Lab {
    pub(super) fn new() -> Result<Self> {
        let lab = Self { site: Site::lab(Backend::Msb, Default::default())? };
        let archive = lab.site.exchange().join("busybox.tar");
        fs::copy(Image::busybox(IMAGE).write(), &archive)?;
        lab.shell(SET_UP).arg(lab.site.scratch()).arg(archive).run_quietly()?;
        Ok(lab)
    }

    /// A script, with an `MSB_HOME` that holds nobody else's sandboxes.
    fn shell(&self, script: &str) -> std::process::Command {
        let mut command = self.site.command(600);
        command.arg(variable("MSB_HOME", self.site.scratch().join("m")));
        command.args(["sh", "-c", script, "sh"]);
        command
    }
}

impl Recorder for Lab {
    fn obstacle(&self, case: &str) -> Option<&'static str> {
        match case {
            "run-detached-slow-boot" => Some("it needs a boot that misses msb's 10 s deadline"),
            "fork-runtime-probe-timeout" => Some("it needs a host too busy for msb's 2 s probe"),
            _ => None,
        }
    }

    fn record(&mut self, _: &str, argv: &[String]) -> Result<Reply> {
        let scratch = self.site.scratch().display().to_string();
        // The lab merges a command's streams, so they come back as files.
        let (status, _) = self
            .shell(r#"to=$1; shift; exec msb "$@" >"$to/stdout" 2>"$to/stderr""#)
            .arg(self.site.exchange())
            .args(argv.iter().map(|word| word.replace(SCRATCH, &scratch)))
            .transcript()?;
        let take = |stream| -> Result<String> {
            let bytes = fs::read(self.site.exchange().join(stream))?;
            Ok(String::from_utf8_lossy(&bytes).replace(&scratch, SCRATCH))
        };
        let exit = status.code().context("the lab's client was killed")?.into();
        Ok(Reply { stdout: take("stdout")?, stderr: take("stderr")?, exit })
    }
}

impl Drop for Lab {
    fn drop(&mut self) {
        if let Err(error) = self.shell(TEAR_DOWN).arg(self.site.scratch()).run_quietly() {
            eprintln!("warning: {error:#}");
        }
    }
}
