//! Where a backend's commands run: on this machine, or in a lab.

use std::ffi::OsStr;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fmt};

use anyhow::{Context, Result, bail, ensure};
use clap::ValueEnum;
use tempfile::TempDir;
use testkit::Image;

use crate::lab::{Engine, Lab, packaged_msb, script};
use crate::process::CommandExt;

/// The image that every site holds.
pub(crate) const IMAGE: &str = "busybox:lab";

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub(crate) enum Backend {
    Docker,
    Kubernetes,
    Msb,
}

impl Backend {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Docker => "docker",
            Self::Kubernetes => "kubernetes",
            Self::Msb => "msb",
        }
    }
}

/// Which backend to use, and where.
#[derive(Clone, clap::Args)]
pub(crate) struct Choice {
    /// Use only this backend
    #[arg(long)]
    pub(crate) backend: Option<Backend>,
    /// Use the labs even if the machine has backends of its own
    #[arg(long, env = "XTASK_LAB")]
    lab: bool,
    /// For Docker, use only the lab with this engine
    #[arg(long)]
    pub(crate) engine: Option<Engine>,
}

impl Choice {
    /// The machine's own backend if it works and is wanted.
    pub(crate) fn own(&self, backend: Backend) -> Option<Site> {
        if self.lab || (backend == Backend::Docker && self.engine.is_some()) {
            return None;
        }
        let site = Site::own(backend);
        site.inspect_err(|why| eprintln!("No {} of the machine's own: {why:#}", backend.name()))
            .ok()
    }

    pub(crate) fn site(&self, backend: Backend) -> Result<Site> {
        self.own(backend).map_or_else(|| self.lab(backend), Ok)
    }

    pub(crate) fn lab(&self, backend: Backend) -> Result<Site> {
        Site::lab(backend, self.engine.unwrap_or_default())
    }
}

/// A working backend that holds [`IMAGE`].
pub(crate) struct Site {
    pub(crate) backend: Backend,
    /// The backend's command line, as the site names it.
    client: PathBuf,
    exchange: TempDir,
    lab: Option<Lab>,
}

impl Site {
    fn own(backend: Backend) -> Result<Self> {
        let (client, check) = match backend {
            Backend::Docker => (on_path("docker").context("docker is not on PATH")?, "info"),
            Backend::Kubernetes => bail!("a task never uses the cluster of your kubeconfig"),
            Backend::Msb => (own_msb()?, "doctor"),
        };
        ensure!(has_static_busybox(), "the test images need the package busybox-static");

        let site = Self { backend, client, exchange: exchange()?, lab: None };
        let (status, _) = site.command(60).arg(&site.client).arg(check).transcript()?;
        ensure!(status.success(), "`{} {check}` fails", backend.name());
        site.with_image()
    }

    /// `engine` bears only on Docker.
    pub(crate) fn lab(backend: Backend, engine: Engine) -> Result<Self> {
        let (lab, client) = match backend {
            Backend::Docker => (Lab::docker(engine)?, "docker"),
            Backend::Kubernetes => (Lab::kube()?, "kubectl"),
            Backend::Msb => (Lab::kvm()?, "/mnt/msb/bin/msb"),
        };
        Self { backend, client: client.into(), exchange: exchange()?, lab: Some(lab) }.with_image()
    }

    fn with_image(self) -> Result<Self> {
        if self.backend == Backend::Kubernetes {
            // The process that holds each pod's namespaces.
            let pause = Image::busybox("pause:lab").cmd(["sleep", "2147483647"]);
            for archive in [pause.write(), Image::busybox(IMAGE).write()] {
                script("kube-lab").arg("load").arg(archive.path()).run_quietly()?;
            }
            return Ok(self);
        }
        if self
            .command(120)
            .arg(&self.client)
            .args(["image", "inspect", IMAGE])
            .run_quietly()
            .is_err()
        {
            let archive = Image::busybox(IMAGE).write();
            let shared = self.exchange().join("image.tar");
            std::fs::copy(archive.path(), &shared)?;
            self.command(300).arg(&self.client).args(["load", "-i"]).arg(shared).run_quietly()?;
        }
        Ok(self)
    }

    pub(crate) fn leave_up(mut self) {
        if let Some(lab) = &mut self.lab {
            lab.leave_up();
            eprintln!("Up. `{}` prints how to use it and take it down.", lab.invocation());
        }
    }

    pub(crate) fn is_lab(&self) -> bool {
        self.lab.is_some()
    }

    pub(crate) fn is_emulated(&self) -> bool {
        self.is_lab() && self.backend == Backend::Msb
    }

    pub(crate) fn client(&self) -> &Path {
        &self.client
    }

    /// A temporary folder that both we and the site's commands see.
    pub(crate) fn exchange(&self) -> &Path {
        self.exchange.path()
    }

    /// A temporary folder for the site's commands to keep state in. They create it.
    pub(crate) fn scratch(&self) -> PathBuf {
        let name = self.exchange().file_name().unwrap_or_default();
        // The emulated machine's own disk is faster than ours, and can hold sockets.
        if self.is_emulated() {
            Path::new("/mnt").join(name)
        } else {
            self.exchange().join("state")
        }
    }

    /// A command that runs at the site, and exits with 124 if it takes too long.
    /// Its arguments are those of `env`: any `KEY=VALUE`, then the program.
    pub(crate) fn command(&self, seconds: u32) -> Command {
        let mut command = self.lab.as_ref().map_or_else(|| Command::new("env"), Lab::command);
        command.args(["timeout", "--kill-after=10", &seconds.to_string(), "env"]);
        if self.backend == Backend::Msb {
            command.arg("MSB_BACKEND=local");
            if !self.is_lab() {
                // msb upgrades a home for good, so the user's own is left alone.
                command.arg(variable("MSB_HOME", self.exchange().join("msb")));
                command.arg(variable("MSB_PATH", &self.client));
            }
        }
        command
    }
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.lab {
            Some(lab) => write!(f, "{} in {lab}", self.backend.name()),
            None => write!(f, "this machine's {}", self.backend.name()),
        }
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        let _ = self.command(120).args(["rm", "-rf"]).arg(self.scratch()).run_quietly();
    }
}

/// `KEY=VALUE`, for [`Site::command`].
pub(crate) fn variable(key: &str, value: impl AsRef<OsStr>) -> String {
    format!("{key}={}", value.as_ref().display())
}

pub(crate) fn on_path(program: &str) -> Option<PathBuf> {
    let folders = env::var_os("PATH")?;
    env::split_paths(&folders).map(|folder| folder.join(program)).find(|path| path.is_file())
}

pub(crate) fn has_static_busybox() -> bool {
    on_path("busybox").is_some_and(|path| Command::new("ldd").arg(path).run_quietly().is_err())
}

fn own_msb() -> Result<PathBuf> {
    File::options().read(true).write(true).open("/dev/kvm").context("cannot open /dev/kvm")?;
    let installed = env::var_os("MSB_PATH").map(PathBuf::from).or_else(|| on_path("msb"));
    Ok(std::path::absolute(installed.map_or_else(packaged_msb, Ok)?)?)
}

/// Under `/tmp` whatever `TMPDIR` says: msb's socket paths must stay short.
fn exchange() -> Result<TempDir> {
    Ok(TempDir::with_prefix_in("xtask-", "/tmp")?)
}
