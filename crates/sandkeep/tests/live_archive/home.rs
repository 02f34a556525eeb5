//! A scratch home, and the real program run against it.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use serde_json::Value;
use tempfile::TempDir;
use testkit::Image;

/// Removes its sandboxes and checkpoints when dropped.
pub(crate) struct Home {
    folder: TempDir,
    backend: &'static str,
}

impl Home {
    pub(crate) fn on(backend: &'static str) -> Self {
        // Short, for msb's sockets.
        Self { folder: TempDir::with_prefix("").unwrap(), backend }
    }

    /// A name that no other test has.
    pub(crate) fn unique(&self, name: &str) -> String {
        let own = self.folder.path().file_name().unwrap().to_string_lossy().to_lowercase();
        format!("archive-{own}-{name}")
    }

    /// A path beside the state folder.
    pub(crate) fn file(&self, name: &str) -> String {
        self.folder.path().join(name).into_os_string().into_string().unwrap()
    }

    pub(crate) fn state(&self) -> PathBuf {
        self.file("state").into()
    }

    /// `program` with this home's environment.
    pub(crate) fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env("SANDKEEP_HOME", self.state()).env("SANDKEEP_BACKEND", self.backend);
        command.env("MSB_HOME", self.file("m")).current_dir(&self.folder).stdin(Stdio::null());
        command
    }

    pub(crate) fn attempt(&self, args: &[&str]) -> Output {
        self.command(SANDKEEP).args(args).output().unwrap()
    }

    /// The stdout of a call that must succeed.
    #[track_caller]
    pub(crate) fn run(&self, args: &[&str]) -> String {
        stdout_of(self.command(SANDKEEP).args(args))
    }

    #[track_caller]
    pub(crate) fn json(&self, args: &[&str]) -> Value {
        serde_json::from_str(&self.run(&[args, &["--json"]].concat())).unwrap()
    }

    /// The stderr of a call that must fail.
    #[track_caller]
    pub(crate) fn refusal(&self, args: &[&str]) -> String {
        let output = self.attempt(args);
        assert_eq!(output.status.code(), Some(1), "{args:?}: {output:?}");
        String::from_utf8(output.stderr).unwrap()
    }

    #[track_caller]
    pub(crate) fn shell(&self, sandbox: &str, script: &str) -> String {
        self.run(&["exec", sandbox, "--", "sh", "-c", script])
    }

    /// Loads an image of its own, with a volume at `/data`, and starts it.
    pub(crate) fn start(&self, flags: &[&str]) -> String {
        let (name, image) = (self.unique("source"), self.image());
        let archive = Image::busybox(&image).file("/own", &image, 0o644).volume("/data");
        let archive = archive.entrypoint(["env"]).cmd(["sleep", "3600"]).write();
        self.run(&["image", "load", archive.path().to_str().unwrap()]);
        self.run(&[&["run", "-d", "--name", &name], flags, &[&image]].concat());
        name
    }

    pub(crate) fn image(&self) -> String {
        self.unique("image:1")
    }

    /// Writes one word to both the root file system and the volume.
    pub(crate) fn mark(&self, sandbox: &str, word: &str) {
        self.shell(sandbox, &format!("echo {word} > /mark && echo {word} > /data/mark"));
    }

    /// The word that a restore finds, which must be the same in both places.
    #[track_caller]
    pub(crate) fn restored_mark(&self, checkpoint: &str) -> String {
        let restored = self.json(&["restore", checkpoint]);
        let name = restored["name"].as_str().unwrap();
        let marks = self.shell(name, "cat /mark /data/mark");
        self.run(&["rm", name]);
        let (root, volume) = marks.split_once('\n').unwrap();
        assert_eq!(root, volume, "{checkpoint} is torn");
        root.to_owned()
    }

    pub(crate) fn names(&self, listing: &[&str]) -> Vec<String> {
        let name = |item: &Value| item["name"].as_str().unwrap().to_owned();
        self.json(listing).as_array().unwrap().iter().map(name).collect()
    }

    pub(crate) fn checkpoints(&self) -> Vec<String> {
        self.names(&["checkpoint", "ls"])
    }

    pub(crate) fn artifacts(&self) -> Vec<String> {
        children(&self.state().join("artifacts"))
    }

    /// Asserts that the home holds one artifact for each checkpoint, and nothing half done.
    #[track_caller]
    pub(crate) fn assert_tidy(&self) {
        assert_eq!(self.artifacts().len(), self.checkpoints().len(), "{:?}", self.artifacts());
        for folder in ["tmp", "scratch"] {
            assert_eq!(children(&self.state().join(folder)), [""; 0], "in {folder}");
        }
        let mut beside = children(self.folder.path());
        beside.retain(|name| name.ends_with(".partial"));
        assert_eq!(beside, [""; 0]);
    }

    pub(crate) fn clear(&self) {
        for (listing, removal) in
            [(&["ls"][..], &["rm"][..]), (&["checkpoint", "ls"], &["checkpoint", "rm"])]
        {
            let listed = self.attempt(&[listing, &["--json"]].concat()).stdout;
            for item in serde_json::from_slice::<Vec<Value>>(&listed).unwrap_or_default() {
                self.attempt(&[removal, item["name"].as_str().as_slice()].concat());
            }
        }
        self.attempt(&["prune"]);
        if self.backend == "docker" {
            let _ = Command::new("docker").args(["rmi", &self.image()]).output();
        }
    }
}

impl Drop for Home {
    fn drop(&mut self) {
        self.clear();
    }
}

pub(crate) const SANDKEEP: &str = env!("CARGO_BIN_EXE_sandkeep");

#[track_caller]
pub(crate) fn stdout_of(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|cause| panic!("{command:?}: {cause}"));
    println!("ran {:?}", command.get_args().collect::<Vec<_>>());
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim_end().to_owned()
}

#[track_caller]
pub(crate) fn docker(args: &[&str]) -> String {
    stdout_of(Command::new("docker").args(args))
}

/// The id of an image, if the engine has it.
pub(crate) fn image_id(image: &str) -> Option<String> {
    Some(docker(&["images", "--quiet", image])).filter(|id| !id.is_empty())
}

pub(crate) fn children(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten();
    entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

/// Packs `checkpoint.json` and the home's file `artifact` as rightsize does, and returns the path.
pub(crate) fn rightsize_archive(home: &Home, entry: &Value) -> String {
    let mut manifest = entry.clone();
    manifest["rightsizeArchive"] = 1.into();
    fs::write(home.file("checkpoint.json"), manifest.to_string()).unwrap();
    stdout_of(home.command("tar").args(["-cf", "rightsize.tar", "checkpoint.json", "artifact"]));
    home.file("rightsize.tar")
}
