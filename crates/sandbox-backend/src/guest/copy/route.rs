//! Finding a guest path, and choosing who moves the bytes: the backend, or `tar` inside the guest.

use std::path::{Component, Path, PathBuf};

use guest_protocol::copy::{Found, MERGE_TOOLS, locate};
use host_system::files::slashed;
use sandbox_spec::{Config, GuestPath};

use crate::abilities::HiddenPath;
use crate::guest::{Exec, Guest};
use crate::{Error, ErrorKind, FileKind, Result};

/// As many links as Linux follows.
const MOST_LINKS: usize = 40;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Direction {
    In,
    Out,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Route {
    Outside,
    Inside,
}

pub(super) struct Located {
    pub(super) route: Route,
    /// With links resolved; if the guest could not be asked, only those at its end.
    pub(super) path: GuestPath,
    pub(super) kind: FileKind,
    /// The longest part of the path that exists.
    pub(super) existing: GuestPath,
    pub(super) existing_kind: FileKind,
}

impl Located {
    fn new(route: Route, path: GuestPath, existing: GuestPath, existing_kind: FileKind) -> Self {
        let kind = if path == existing { existing_kind } else { FileKind::Missing };
        Self { route, path, kind, existing, existing_kind }
    }
}

impl Guest {
    pub(super) async fn locate(&self, path: &GuestPath, direction: Direction) -> Result<Located> {
        let config = &self.instance.record.config;
        let has_outside = self.backend.extras().outside_copies.is_some();
        match self.ask_guest(path, direction).await {
            Ok(located) => {
                // From outside, a copy into guest memory "succeeds" and the guest never sees it.
                let touches_memory = in_memory(config)
                    .any(|point| located.path.is_within(&point) || point.is_within(&located.path));
                // Only the guest can rename a whole file over an old one.
                let can_merge = direction == Direction::In && root_has_its_rights(config);
                if !has_outside || touches_memory || can_merge {
                    return Ok(located);
                }
                match self.ask_backend(located.path.clone()).await {
                    Err(error) if error.find::<HiddenPath>().is_some() => Ok(located),
                    outside => outside,
                }
            }
            Err(error)
                if has_outside
                    && matches!(error.kind(), ErrorKind::NotRunning | ErrorKind::MissingTool) =>
            {
                let located = self.follow_links(path).await?;
                if in_memory(config).any(|point| located.path.is_within(&point)) {
                    return Err(error.context(format_args!(
                        "{path} is in the guest's memory, where only the guest can reach it"
                    )));
                }
                Ok(located)
            }
            Err(error) => Err(error),
        }
    }

    async fn ask_guest(&self, path: &GuestPath, direction: Direction) -> Result<Located> {
        let tools = if direction == Direction::In { MERGE_TOOLS } else { &["tar"] };
        let ask = Exec::system(locate(path, tools));
        let output = self.require(&format!("copy at {path}"), ask).await?;
        let answer = Found::parse(&output.stdout_text()).map(|found| {
            let kind = if found.is_folder { FileKind::Folder } else { FileKind::File };
            Located::new(Route::Inside, found.path, found.existing, kind)
        });
        answer.ok_or_else(|| {
            let message = format!("the guest's shell did not say what is at {path}");
            Error::new(ErrorKind::CommandFailed, message)
        })
    }

    async fn ask_backend(&self, path: GuestPath) -> Result<Located> {
        let mut existing = path.clone();
        loop {
            match (
                self.backend.outside_copies()?.file_kind(&self.instance, &existing).await?,
                existing.split(),
            ) {
                (FileKind::Missing, Some((parent, _))) => existing = parent,
                (kind, _) => return Ok(Located::new(Route::Outside, path, existing, kind)),
            }
        }
    }

    async fn follow_links(&self, path: &GuestPath) -> Result<Located> {
        let mut located = self.ask_backend(path.clone()).await?;
        for _ in 0..MOST_LINKS {
            let Some((parent, _)) = located.path.split() else { break };
            if located.kind == FileKind::Missing {
                break;
            }
            let Some(target) = self.describe(&located.path).await?.link_target else { break };
            located = self.ask_backend(resolved(&parent, &target)?).await?;
        }
        Ok(located)
    }
}

fn resolved(folder: &GuestPath, link_target: &Path) -> Result<GuestPath> {
    let mut path = PathBuf::from(folder.as_str());
    for part in link_target.components() {
        if part == Component::ParentDir {
            path.pop();
        } else {
            path.push(part);
        }
    }
    Ok(slashed(&path).to_string_lossy().parse()?)
}

/// Whether the guest's root may write and give away any file.
fn root_has_its_rights(config: &Config) -> bool {
    !config.dropped_capabilities.iter().any(|dropped| {
        let name = dropped.as_str().to_ascii_uppercase();
        matches!(name.trim_start_matches("CAP_"), "ALL" | "CHOWN" | "DAC_OVERRIDE" | "FOWNER")
    })
}

fn in_memory(config: &Config) -> impl Iterator<Item = GuestPath> {
    let system = ["/dev", "/proc", "/sys"].into_iter().flat_map(str::parse);
    config.tmpfs.iter().map(|tmpfs| tmpfs.guest.clone()).chain(system)
}
