//! Host mounts, whose files no checkpoint holds: when they defeat a rollback, and when two
//! sandboxes would write to the same ones.

use sandbox_spec::{Config, GuestPath, Mount};

/// The place of a mount that holds files of the workdir, and whose files no rollback brings back.
///
/// That is a writable host mount at, above or below the workdir, or a tmpfs that it lies in.
/// With `within`, only a mount that also holds files of that path counts.
pub fn unsaved_workdir<'a>(
    config: &'a Config,
    saves_memory: bool,
    within: Option<&GuestPath>,
) -> Option<&'a GuestPath> {
    // Every mount is below `/`, and an image with no workdir has that one.
    let workdir = config.workdir.as_ref().filter(|workdir| **workdir != GuestPath::root())?;
    let places = (config.mounts.iter().map(|it| (&it.guest, !it.read_only)))
        .chain(config.tmpfs.iter().map(|it| (&it.guest, !saves_memory)))
        .chain(config.volumes.iter().map(|it| (&it.guest, false)));
    let innermost = places
        .filter(|(place, _)| workdir.is_within(place))
        .max_by_key(|(place, _)| place.as_str().len())
        .and_then(|(place, is_unsaved)| is_unsaved.then_some(place));
    let below = writable(config).map(|it| &it.guest).filter(|place| place.is_within(workdir));
    innermost.into_iter().chain(below).find(|place| within.is_none_or(|it| are_nested(place, it)))
}

/// The host mounts that the guest can write to.
pub fn writable(config: &Config) -> impl Iterator<Item = &Mount> {
    config.mounts.iter().filter(|mount| !mount.read_only)
}

/// Whether a write through one mount can land in the other. Their sources must be real paths.
pub fn share_files(one: &Mount, other: &Mount) -> bool {
    one.host.starts_with(&other.host) || other.host.starts_with(&one.host)
}

/// The first of an image's `volumes` that the mount lies at, above or below.
///
/// An image declares a volume where its server keeps data, which two servers must never share.
pub fn volume_under<'a>(mount: &Mount, volumes: &'a [GuestPath]) -> Option<&'a GuestPath> {
    volumes.iter().find(|volume| are_nested(volume, &mount.guest))
}

fn are_nested(one: &GuestPath, other: &GuestPath) -> bool {
    one.is_within(other) || other.is_within(one)
}

#[cfg(test)]
mod tests {
    use sandbox_spec::{Spec, Volume};

    use super::*;

    #[test]
    fn the_innermost_mount_decides_whether_a_workdir_is_saved() {
        let at = |workdir| Spec::new("image").workdir(workdir);
        let mut in_volume = at("/work/app").mount("/host", "/work").build().unwrap();
        in_volume.volumes.push(Volume::new(None, "/work/app".parse().unwrap(), false));
        for (spec, expected) in [
            (at("/work").mount("/host", "/work"), Some("/work")),
            (at("/work/app").mount("/host", "/work"), Some("/work")),
            (at("/work").mount("/host", "/work/src"), Some("/work/src")),
            (at("/work").mount("/host", "/workshop"), None),
            (at("/work").mount_read_only("/host", "/work"), None),
            (at("/").mount("/host", "/work"), None),
            (at("/tmp/work").tmpfs("/tmp"), Some("/tmp")),
            (at("/work").tmpfs("/work/scratch"), None),
            (in_volume.into(), None),
        ] {
            let config = spec.build().unwrap();
            let found = unsaved_workdir(&config, false, None);
            assert_eq!(found.map(GuestPath::as_str), expected, "{config:?}");
            assert_eq!(unsaved_workdir(&config, false, Some(&"/etc".parse().unwrap())), None);
        }
        assert_eq!(unsaved_workdir(&at("/tmp").tmpfs("/tmp").build().unwrap(), true, None), None);
    }

    #[test]
    fn nested_paths_share_files_and_alike_names_do_not() {
        let mount = |host: &str| Mount::new(host, "/data/db".parse().unwrap(), false);
        for (other, shares) in [("/a/b", true), ("/a", true), ("/a/b/c", true), ("/a/bc", false)] {
            assert_eq!(share_files(&mount("/a/b"), &mount(other)), shares, "{other}");
        }
        for (volume, is_data) in
            [("/data", true), ("/data/db", true), ("/data/db/1", true), ("/data/dbs", false)]
        {
            assert_eq!(volume_under(&mount("/a"), &[volume.parse().unwrap()]).is_some(), is_data);
        }
    }
}
