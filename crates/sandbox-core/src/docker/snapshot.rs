//! Disk checkpoints: a commit of the container, and a tar of each volume, which a commit leaves out.

use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use bollard::models::ContainerConfig;
use bollard::query_parameters::CommitContainerOptions;
use checkpoint_registry::Id;
use futures_util::future::join_all;
use sandbox_spec::GuestPath;
use tar::{Archive, Builder};

use super::Docker;
use super::settings::is_mounted_over;
use crate::backend::{Instance, Saved};
use crate::copy::{consume, produce};
use crate::{Error, ErrorKind, Result};

pub(crate) const REPOSITORY: &str = "sandkeep-checkpoint";

pub(crate) fn tag(id: Id) -> String {
    format!("{REPOSITORY}:{id}")
}

pub(crate) fn volume_files(saved: Saved<'_>) -> impl Iterator<Item = (&GuestPath, PathBuf)> {
    saved
        .artifact
        .volumes
        .iter()
        .enumerate()
        .map(move |(index, volume)| (volume, volume_file(saved.folder, index)))
}

fn volume_file(folder: &Path, index: usize) -> PathBuf {
    folder.join(format!("volume-{index}.tar"))
}

impl Docker {
    /// The caller has frozen the container, so the commit and the volumes are of one moment.
    pub(super) async fn commit(
        &self,
        sandbox: &Instance,
        into: Saved<'_>,
    ) -> Result<Vec<GuestPath>> {
        let mounts = self.inspect(sandbox).await?.mounts.unwrap_or_default();
        let volumes = mounts
            .iter()
            .filter(|mount| mount.r#type == "volume")
            .map(|mount| mount.destination.parse());
        let mut volumes: Vec<GuestPath> = volumes.collect::<Result<_, _>>()?;
        volumes.sort();

        let container = Some(self.container(sandbox).await?);
        let options = CommitContainerOptions {
            container,
            repo: Some(REPOSITORY.to_owned()),
            tag: Some(into.artifact.id.to_string()),
            pause: false,
            ..Default::default()
        };
        let saves: Vec<_> = volumes
            .iter()
            .enumerate()
            .map(|(index, volume)| {
                self.save_volume(sandbox, volume, &volumes, volume_file(into.folder, index))
            })
            .collect();
        // Each runs to its end: a commit that was cut off would finish after the clean-up.
        let (committed, saved) = tokio::join!(
            self.slow_api.commit_container(options, ContainerConfig::default()),
            join_all(saves)
        );
        committed.map_err(self.about(sandbox))?;
        saved.into_iter().collect::<Result<()>>().map(|()| volumes.clone())
    }

    async fn save_volume(
        &self,
        sandbox: &Instance,
        volume: &GuestPath,
        volumes: &[GuestPath],
        file: PathBuf,
    ) -> Result<()> {
        let (parent, foreign) = (parent_of(volume)?, mounted_below(sandbox, volume, volumes));
        consume(self.pack(sandbox, volume).await?, move |tar| {
            let mut out = BufWriter::new(
                File::options()
                    .write(true)
                    .create_new(true)
                    .mode(0o600)
                    .open(&file)
                    .map_err(Error::at(&file))?,
            );
            copy_without(tar, &mut out, &parent, &foreign)
                .and_then(|()| out.flush())
                .map_err(Error::at(&file))
        })
        .await
    }

    pub(super) async fn fill_volumes(&self, sandbox: &Instance, saved: Saved<'_>) -> Result<()> {
        for (volume, file) in volume_files(saved)
            .filter(|(volume, _)| !is_mounted_over(&sandbox.record.config, volume))
        {
            // A restore may add a mount below the volume, and nothing may be written through it.
            let (parent, foreign) = (parent_of(volume)?, mounted_below(sandbox, volume, &[]));
            let root = parent.clone();
            let tar = produce(move |out| {
                File::open(&file)
                    .and_then(|mut tar| copy_without(&mut tar, out, &root, &foreign))
                    .map_err(Error::at(&file))
            });
            self.unpack_at(sandbox, &parent, tar).await?;
        }
        Ok(())
    }
}

fn parent_of(volume: &GuestPath) -> Result<GuestPath> {
    volume
        .split()
        .map(|(parent, _)| parent)
        .ok_or_else(|| Error::new(ErrorKind::Unsupported, "a volume at `/` cannot be saved"))
}

/// The mounts below a volume. The engine's tar of it holds their files too.
fn mounted_below(sandbox: &Instance, volume: &GuestPath, volumes: &[GuestPath]) -> Vec<PathBuf> {
    let points = sandbox.record.config.mounts.iter().map(|mount| &mount.guest).chain(volumes);
    points
        .filter(|point| *point != volume && point.is_within(volume))
        .map(|point| point.as_str().into())
        .collect()
}

/// Copies a tar stream whose names are relative to `root`, leaving out what lies in `foreign`.
fn copy_without(
    from: &mut dyn Read,
    to: &mut dyn Write,
    root: &GuestPath,
    foreign: &[PathBuf],
) -> io::Result<()> {
    if foreign.is_empty() {
        return io::copy(from, to).map(drop);
    }
    let mut kept = Builder::new(to);
    for entry in Archive::new(from).entries()? {
        let mut entry = entry?;
        let (name, link) =
            (entry.path()?.into_owned(), entry.link_name()?.map(|target| target.into_owned()));
        if foreign.iter().any(|point| Path::new(root.as_str()).join(&name).starts_with(point)) {
            continue;
        }
        let extras = entry.pax_extensions()?.into_iter().flatten().flatten();
        kept.append_pax_extensions(
            extras.filter_map(|extra| Some((extra.key().ok()?, extra.value_bytes()))),
        )?;
        let mut header = entry.header().clone();
        match link {
            Some(target) => kept.append_link(&mut header, name, target),
            None => kept.append_data(&mut header, name, entry),
        }?;
    }
    kept.finish()
}
