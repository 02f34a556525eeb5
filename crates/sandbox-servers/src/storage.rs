//! Refusing a seed whose server keeps its data where a checkpoint does not hold it.

use sandbox_core::spec::{Config, GuestPath, Root};
use sandbox_core::{Error, ErrorKind, Result};

/// Every sandbox has this tmpfs.
const SHARED_MEMORY: &str = "/dev/shm";

/// The mounts whose files a checkpoint leaves out, and what each is called.
fn unsaved(config: &Config) -> impl Iterator<Item = (&'static str, GuestPath)> {
    let root = matches!(config.root, Root::Tmpfs(_)).then(GuestPath::root);
    let tmpfs = config.tmpfs.iter().map(|tmpfs| tmpfs.guest.clone()).chain(root);
    let binds = config.mounts.iter().filter(|mount| !mount.read_only);
    let shared = config.volumes.iter().filter(|volume| volume.name.is_some() && !volume.read_only);
    (tmpfs.map(|guest| ("tmpfs", guest)))
        .chain(binds.map(|mount| ("bind mount", mount.guest.clone())))
        .chain(shared.map(|volume| ("named volume", volume.guest.clone())))
}

/// Whether it is worth asking the running server where its data is.
pub(crate) fn has_unsaved_mounts(config: &Config) -> bool {
    unsaved(config).next().is_some()
}

/// `folders` are where `server` keeps data. Those that are not absolute paths are passed over.
pub(crate) fn check<'a>(
    server: &str,
    config: &Config,
    folders: impl IntoIterator<Item = &'a str>,
) -> Result<()> {
    let shared_memory = ("tmpfs", SHARED_MEMORY.parse()?);
    let mounts: Vec<_> = unsaved(config).chain([shared_memory]).collect();
    for folder in folders.into_iter().filter_map(|folder| folder.parse::<GuestPath>().ok()) {
        let overlaps = |mount: &GuestPath| folder.is_within(mount) || mount.is_within(&folder);
        if let Some((kind, mount)) = mounts.iter().find(|(_, mount)| overlaps(mount)) {
            let message = format!(
                "a seed cannot save the {kind} at {mount}, and {server} keeps its data in \
                 {folder}; remove the {kind} or move the data, or call `start`, which saves nothing"
            );
            return Err(Error::new(ErrorKind::Invalid, message));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use sandbox_core::Spec;

    use super::*;

    #[test]
    fn a_tmpfs_at_above_or_below_the_data_is_named_and_one_beside_it_is_not() {
        let with = |tmpfs: &str, data: &str| {
            let config = Spec::new("image").tmpfs(tmpfs).build().unwrap();
            check("Postgres", &config, [data]).map_err(|error| error.to_string())
        };
        for tmpfs in ["/db/data", "/db", "/db/data/pg_wal"] {
            assert!(with(tmpfs, "/db/data/").unwrap_err().contains(&format!("tmpfs at {tmpfs},")));
        }
        assert!(with("/tmp", "/dev/shm/db").unwrap_err().contains("tmpfs at /dev/shm,"));
        assert_eq!(with("/db/data2", "/db/data"), Ok(()));
    }
}
