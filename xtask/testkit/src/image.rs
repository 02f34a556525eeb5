//! One-layer images made from the host's static busybox.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs, io};

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tar::{Builder, EntryType, Header};
use tempfile::NamedTempFile;

const PASSWD: &str = "root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/:/bin/sh\n";
const GROUP: &str = "root:x:0:\nnogroup:x:65534:\n";
const FOLDERS: [(&str, u32); 4] =
    [("bin", 0o755), ("etc", 0o755), ("root", 0o700), ("tmp", 0o1777)];
/// The mode and owner of a folder that nobody described.
const PLAIN_FOLDER: (u32, u32) = (0o755, 0);

/// An image under construction. The same calls always give the same bytes.
///
/// ```no_run
/// let archive = testkit::Image::busybox("db:1").volume("/data").cmd(["sleep", "600"]).write();
/// println!("docker load -i {}", archive.path().display());
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Image {
    tag: String,
    config: Value,
    files: Vec<(String, Vec<u8>, u32)>,
    /// Each link's target, by the link's path.
    links: BTreeMap<PathBuf, String>,
    /// The mode and owner of each folder that was asked for.
    folders: BTreeMap<PathBuf, (u32, u32)>,
    left_out: Vec<String>,
}

impl Image {
    /// Every busybox applet in `/bin`, the users `root` and `nobody`, and the command `sh`.
    pub fn busybox(tag: &str) -> Self {
        let config = json!({ "Env": ["PATH=/bin"], "Cmd": ["sh"] });
        let (files, links, left_out) = Default::default();
        let folders = FOLDERS.map(|(path, mode)| (path.into(), (mode, 0))).into();
        Self { tag: tag.into(), config, files, links, folders, left_out }
            .file("/etc/passwd", PASSWD, 0o644)
            .file("/etc/group", GROUP, 0o644)
    }

    /// Sets the entrypoint. The command stays `sh` until [`cmd`](Self::cmd) replaces it.
    pub fn entrypoint<'a>(mut self, argv: impl IntoIterator<Item = &'a str>) -> Self {
        self.config["Entrypoint"] = argv.into_iter().collect();
        self
    }

    /// Sets the command; `[]` leaves the image without one.
    pub fn cmd<'a>(mut self, argv: impl IntoIterator<Item = &'a str>) -> Self {
        self.config["Cmd"] = argv.into_iter().collect();
        self
    }

    /// Sets an environment variable.
    pub fn env(mut self, key: &str, value: &str) -> Self {
        let prefix = format!("{key}=");
        let env = self.config["Env"].as_array_mut().expect("Env is an array");
        env.retain(|entry| entry.as_str().is_some_and(|entry| !entry.starts_with(&prefix)));
        env.push((prefix + value).into());
        self
    }

    /// Sets the default user.
    pub fn user(mut self, user: &str) -> Self {
        self.config["User"] = user.into();
        self
    }

    /// Sets the working directory, which the image then holds.
    pub fn workdir(mut self, path: &str) -> Self {
        self.config["WorkingDir"] = path.into();
        self.folders.entry(in_layer(path)).or_insert(PLAIN_FOLDER);
        self
    }

    /// Declares a `VOLUME`, which the image then holds as a folder.
    pub fn volume(mut self, path: &str) -> Self {
        self.folders.entry(in_layer(path)).or_insert(PLAIN_FOLDER);
        self.unheld_volume(path)
    }

    /// Declares a `VOLUME` and adds no folder: for one that is missing, or behind a link.
    pub fn unheld_volume(mut self, path: &str) -> Self {
        self.config["Volumes"][path] = json!({});
        self
    }

    /// Sets any key of the image's configuration, such as `Healthcheck`.
    pub fn setting(mut self, key: &str, value: Value) -> Self {
        self.config[key] = value;
        self
    }

    /// Adds or replaces a folder, and the folders above it. Its group has the number `uid` too.
    pub fn folder(mut self, path: &str, mode: u32, uid: u32) -> Self {
        self.folders.insert(in_layer(path), (mode, uid));
        self
    }

    /// Adds or replaces a symbolic link, and the folders above it. Its target need not exist.
    pub fn link(mut self, path: &str, target: &str) -> Self {
        self.links.insert(in_layer(path), target.into());
        self
    }

    /// Adds or replaces a file owned by root, and the folders above it.
    pub fn file(mut self, path: &str, bytes: impl AsRef<[u8]>, mode: u32) -> Self {
        let path = path.trim_start_matches('/');
        self.files.retain(|(other, ..)| other != path);
        self.files.push((path.into(), bytes.as_ref().into(), mode));
        self
    }

    /// Leaves out an applet's link in `/bin`.
    ///
    /// Debian's busybox shell runs its own applets without looking at `PATH`, so there the applet
    /// is renamed too: `sh -c tar` then fails as it would in an image with no `tar`.
    pub fn without(mut self, applet: &str) -> Self {
        self.left_out.push(applet.into());
        self
    }

    /// The name and tag that the archive gives the image.
    pub fn tag(&self) -> &str {
        &self.tag
    }

    /// Writes an archive that both `docker load` and `msb load` take.
    pub fn write(&self) -> NamedTempFile {
        let (config, layer) = self.blobs();
        let config_path = format!("{}.json", config.hash);
        let layer_path = format!("{}/layer.tar", layer.hash);
        let manifest =
            json!([{ "Config": config_path, "RepoTags": [self.tag], "Layers": [layer_path] }]);
        let write = || {
            let mut archive = Builder::new(NamedTempFile::with_suffix(".tar")?);
            add_file(&mut archive, &config_path, &config.bytes, 0o644)?;
            add_file(&mut archive, &layer_path, &layer.bytes, 0o644)?;
            add_file(&mut archive, "manifest.json", manifest.to_string().as_bytes(), 0o644)?;
            archive.into_inner()
        };
        write().expect("cannot write the image's archive")
    }

    /// The image's configuration and its layer.
    pub(crate) fn blobs(&self) -> (Blob, Blob) {
        let layer = Blob::new(self.layer().expect("cannot pack the image's layer"));
        let config = json!({
            "architecture": if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" },
            "os": "linux",
            "config": self.config,
            "rootfs": { "type": "layers", "diff_ids": [layer.digest()] },
        });
        (Blob::new(config.to_string().into()), layer)
    }

    fn layer(&self) -> io::Result<Vec<u8>> {
        let mut layer = Builder::new(Vec::new());
        for folder in self.all_folders() {
            let (mode, uid) = self.folders.get(folder).copied().unwrap_or(PLAIN_FOLDER);
            let mut header = header(EntryType::Directory, mode, 0);
            header.set_uid(uid.into());
            header.set_gid(uid.into());
            layer.append_data(&mut header, folder, io::empty())?;
        }
        add_file(&mut layer, "bin/busybox", &BUSYBOX.without(&self.left_out), 0o755)?;
        for applet in &BUSYBOX.applets {
            let link = format!("bin/{applet}");
            let replaced = self.files.iter().any(|(path, ..)| *path == link)
                || self.links.contains_key(Path::new(&link));
            if applet != "busybox" && !replaced && !self.left_out.contains(applet) {
                layer.append_link(&mut header(EntryType::Symlink, 0o777, 0), link, "busybox")?;
            }
        }
        for (path, bytes, mode) in &self.files {
            add_file(&mut layer, path, bytes, *mode)?;
        }
        for (path, target) in &self.links {
            layer.append_link(&mut header(EntryType::Symlink, 0o777, 0), path, target)?;
        }
        layer.into_inner()
    }

    /// Every folder of the layer, parents first.
    fn all_folders(&self) -> BTreeSet<&Path> {
        let files = self.files.iter().map(|(path, ..)| Path::new(path));
        files
            .chain(self.links.keys().map(PathBuf::as_path))
            .filter_map(Path::parent)
            .chain(self.folders.keys().map(PathBuf::as_path))
            .flat_map(Path::ancestors)
            .filter(|path| !path.as_os_str().is_empty())
            .collect()
    }
}

/// Bytes and their SHA-256.
pub(crate) struct Blob {
    pub(crate) bytes: Vec<u8>,
    pub(crate) hash: String,
}

impl Blob {
    pub(crate) fn new(bytes: Vec<u8>) -> Self {
        Self { hash: format!("{:x}", Sha256::digest(&bytes)), bytes }
    }

    pub(crate) fn digest(&self) -> String {
        format!("sha256:{}", self.hash)
    }
}

struct Busybox {
    program: Vec<u8>,
    applets: Vec<String>,
}

static BUSYBOX: LazyLock<Busybox> = LazyLock::new(|| {
    let path: PathBuf = env::split_paths(&env::var_os("PATH").unwrap_or_default())
        .map(|folder| folder.join("busybox"))
        .find(|path| path.is_file())
        .expect("no busybox on PATH: install the package busybox-static");
    let list = Command::new(&path).arg("--list").output().expect("cannot run busybox");
    Busybox {
        program: fs::read(path).expect("cannot read busybox"),
        applets: String::from_utf8_lossy(&list.stdout).lines().map(Into::into).collect(),
    }
});

impl Busybox {
    /// The program with each of these applets renamed in its table of names.
    fn without(&self, left_out: &[String]) -> Vec<u8> {
        let mut program = self.program.clone();
        let table = self.applets.join("\0").into_bytes();
        for applet in left_out {
            let index = self.applets.iter().position(|name| name == applet);
            let index = index.unwrap_or_else(|| panic!("busybox has no applet {applet}"));
            let start = self.program.windows(table.len()).position(|window| window == table);
            let start = start.expect("busybox's table of applets is not where it should be");
            let before: usize = self.applets[..index].iter().map(|name| name.len() + 1).sum();
            // The table is sorted, and the next letter up keeps all but near namesakes in order.
            program[start + before + applet.len() - 1] += 1;
        }
        program
    }
}

/// A guest's path as a layer spells it.
fn in_layer(path: &str) -> PathBuf {
    path.trim_matches('/').into()
}

fn header(kind: EntryType, mode: u32, size: usize) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_mode(mode);
    header.set_size(size as u64);
    header.set_uid(0);
    header.set_gid(0);
    header
}

fn add_file(
    tar: &mut Builder<impl io::Write>,
    path: &str,
    bytes: &[u8],
    mode: u32,
) -> io::Result<()> {
    tar.append_data(&mut header(EntryType::Regular, mode, bytes.len()), path, bytes)
}
