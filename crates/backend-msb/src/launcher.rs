//! What starts msb outside the caller's job on Windows.

use std::fmt::Debug;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use async_process::Command;
use msb_cmd::Invocation;
use msb_cmd::launch::Launch;
use sandbox_backend::{Error, ErrorKind, Result, async_trait};

use crate::errors::refused;

/// Runs one invocation of msb outside the caller's job.
#[async_trait]
pub trait Launcher: Debug + Send + Sync {
    /// Has `call` run and reported into `folder`, as [`launch`](crate::launch) describes.
    ///
    /// Returns once no more will be reported. The files decide the outcome, even after an error.
    async fn launch(&self, call: &Invocation, folder: &Path) -> Result<()>;
}

/// The real launcher, which asks WMI through PowerShell.
#[derive(Debug, Clone)]
pub struct WmiLauncher {
    powershell: PathBuf,
    msb: PathBuf,
    home: PathBuf,
}

impl WmiLauncher {
    /// Launches the program `msb` with the home `home`. `powershell` is an absolute path.
    ///
    /// Of the caller's variables msb gets only `PATH`, for any other could hold a secret.
    pub fn new(
        powershell: impl Into<PathBuf>,
        msb: impl Into<PathBuf>,
        home: impl Into<PathBuf>,
    ) -> Self {
        Self { powershell: powershell.into(), msb: msb.into(), home: home.into() }
    }

    /// With the PowerShell that is part of Windows. Other systems have no jobs to leave.
    pub(crate) fn of_system(msb: &Path, home: &Path) -> Option<Box<dyn Launcher>> {
        let windows = std::env::var_os("SystemRoot").filter(|_| cfg!(windows))?;
        let powershell =
            Path::new(&windows).join(r"System32\WindowsPowerShell\v1.0\powershell.exe");
        Some(Box::new(Self::new(powershell, msb, home)))
    }

    fn arguments(&self, call: &Invocation, folder: &Path) -> Result<Vec<String>> {
        let workdir = std::env::current_dir()?;
        // The worker starts in another folder. A bare name is for it to look up.
        let is_name = self.msb.parent() == Some(Path::new(""));
        let msb = if is_name { self.msb.clone() } else { workdir.join(&self.msb) };
        let home = self.home.to_str().ok_or_else(|| {
            Error::new(ErrorKind::Unsupported, "MSB_HOME is not in UTF-8; choose another")
        })?;
        let path = std::env::var("PATH").ok();
        let mut variables = vec![("MSB_HOME", home)];
        variables.extend(path.as_deref().map(|path| ("PATH", path)));
        let launch = Launch::new(&self.powershell, &msb, &workdir).variables(&variables);
        launch.arguments(call, &workdir.join(folder)).map_err(refused)
    }
}

#[async_trait]
impl Launcher for WmiLauncher {
    async fn launch(&self, call: &Invocation, folder: &Path) -> Result<()> {
        let mut command = Command::new(&self.powershell);
        command.args(self.arguments(call, folder)?).stdin(Stdio::null()).kill_on_drop(true);
        let output = command.output().await.map_err(Error::at(&self.powershell))?;
        if output.status.success() {
            return Ok(());
        }
        let said = String::from_utf8_lossy(&output.stderr);
        let problem = format!("PowerShell ended with {}: {:.500}", output.status, said.trim());
        Err(Error::new(ErrorKind::Backend, problem))
    }
}
