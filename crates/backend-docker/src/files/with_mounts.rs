//! Downloads that hold the mounts below a folder, which Podman leaves out unless the guest runs.

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use host_system::files::slashed;
use sandbox_backend::transfer::{append_renamed, produce, read_tar};
use sandbox_backend::{Instance, Reader, Result, State};
use sandbox_spec::GuestPath;
use tar::Builder;
use tokio_util::io::SyncIoBridge;

use crate::Docker;

impl Docker {
    pub(crate) async fn pack_with_mounts(
        &self,
        sandbox: &Instance,
        path: &GuestPath,
    ) -> Result<Reader> {
        let mut tops = vec![path.clone()];
        if self.quirks().await?.download_skips_mounts
            && self.container_state(sandbox).await? != State::Running
        {
            for point in self.mount_points(sandbox).await? {
                let point = self.resolve(sandbox, &point).await?;
                tops.extend(point.is_within(path).then_some(point));
            }
        }
        tops.sort();
        tops.dedup();
        let (Some((parent, _)), [_, _, ..]) = (path.split(), &tops[..]) else {
            return self.pack(sandbox, path).await;
        };
        let mut parts = Vec::new();
        for top in tops {
            let name = Path::new(top.as_str()).strip_prefix(parent.as_str());
            let name = name.map_err(io::Error::other)?.to_owned();
            parts.push((name, SyncIoBridge::new(self.pack(sandbox, &top).await?)));
        }
        Ok(produce(move |out| join(parts, out)))
    }
}

/// Each part is a tar of one top, and the name that it gets. A deeper part hides what is beneath it.
fn join(parts: Vec<(PathBuf, impl Read)>, out: impl Write) -> Result<()> {
    let tops: Vec<_> = parts.iter().map(|(top, _)| top.clone()).collect();
    let mut joined = Builder::new(out);
    for (top, mut tar) in parts {
        let rename =
            |name: &Path| Ok(slashed(&top.iter().chain(name.iter().skip(1)).collect::<PathBuf>()));
        for entry in read_tar(&mut tar).entries()? {
            let entry = entry?;
            let name = rename(&entry.path()?)?;
            if tops.iter().rfind(|top| name.starts_with(top)) == Some(&top) {
                append_renamed(&mut joined, entry.header().clone(), entry, rename)?;
            }
        }
        // The sender's own failure comes after its last byte.
        io::copy(&mut tar, &mut io::sink())?;
    }
    Ok(joined.finish()?)
}
