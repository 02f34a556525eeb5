//! Choosing who moves the bytes: the backend from outside, or `tar` inside the guest.

use sandbox_spec::{Config, GuestPath};

use crate::backend::FileKind;
use crate::guest::{Guest, LOCATE, script};
use crate::{Error, ErrorKind, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Route {
    Outside,
    Inside,
}

pub(super) struct Located {
    pub(super) route: Route,
    /// With links resolved, if the guest could be asked.
    pub(super) path: GuestPath,
    pub(super) kind: FileKind,
}

impl Guest {
    pub(super) async fn locate(&self, path: &GuestPath) -> Result<Located> {
        let config = &self.instance.record.config;
        let has_outside = self.backend.capabilities().copies_from_outside;
        let path = match self.ask_guest(path).await {
            // From outside, a copy into guest memory "succeeds" and the guest never sees it.
            Ok(located)
                if !has_outside
                    || in_memory(config).any(|point| {
                        located.path.is_within(&point) || point.is_within(&located.path)
                    }) =>
            {
                return Ok(located);
            }
            Ok(located) => located.path,
            Err(error)
                if has_outside
                    && matches!(error.kind(), ErrorKind::NotRunning | ErrorKind::MissingTool) =>
            {
                if in_memory(config).any(|point| path.is_within(&point)) {
                    return Err(error.context(format_args!(
                        "{path} is in the guest's memory, where only the guest can reach it"
                    )));
                }
                path.clone()
            }
            Err(error) => return Err(error),
        };
        Ok(Located {
            route: Route::Outside,
            kind: self.backend.file_kind(&self.instance, &path).await?,
            path,
        })
    }

    async fn ask_guest(&self, path: &GuestPath) -> Result<Located> {
        let output =
            self.require(&format!("copy at {path}"), script(LOCATE, &[path.as_str()])).await?;
        let (kind, path) = match output.stdout_text().split_once('\n') {
            Some(("folder", path)) => (FileKind::Folder, path.parse()?),
            Some(("file", path)) => (FileKind::File, path.parse()?),
            Some(("missing", path)) => (FileKind::Missing, path.parse()?),
            _ => {
                return Err(Error::new(
                    ErrorKind::CommandFailed,
                    format!("the guest's shell did not say what is at {path}"),
                ));
            }
        };
        Ok(Located { route: Route::Inside, path, kind })
    }
}

fn in_memory(config: &Config) -> impl Iterator<Item = GuestPath> {
    let system = ["/dev", "/proc", "/sys"].into_iter().flat_map(str::parse);
    config.tmpfs.iter().map(|tmpfs| tmpfs.guest.clone()).chain(system)
}
