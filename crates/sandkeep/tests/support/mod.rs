//! The one harness: the real program, in a scratch home.

#![allow(dead_code, reason = "each test program uses a part")]

mod shape;

use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

use serde_json::Value;
use tempfile::TempDir;

pub(crate) use self::shape::Shapes;

pub(crate) const SANDKEEP: &str = env!("CARGO_BIN_EXE_sandkeep");

/// The image that `cargo xtask test` loads into each backend.
pub(crate) const IMAGE: &str = "busybox:lab";

/// The memory that streaming may take, as `docs/cli.md` promises.
pub(crate) const MEMORY_CAP: u64 = 64 << 20;

/// Removes its sandboxes and checkpoints when dropped.
pub(crate) struct Sandkeep {
    scratch: TempDir,
    env: Vec<(OsString, OsString)>,
    /// The words that start the program.
    pub(crate) launcher: Vec<String>,
    /// Docker images to remove with the rest.
    pub(crate) images: Vec<String>,
}

/// Arguments: a list, or a line to split as a shell would.
pub(crate) trait Words {
    fn words(&self) -> Vec<String>;
}

impl Words for &str {
    fn words(&self) -> Vec<String> {
        shlex::split(self).unwrap()
    }
}

impl Words for &String {
    fn words(&self) -> Vec<String> {
        self.as_str().words()
    }
}

impl Words for &[&str] {
    fn words(&self) -> Vec<String> {
        self.iter().map(|&word| word.into()).collect()
    }
}

impl<const N: usize> Words for &[&str; N] {
    fn words(&self) -> Vec<String> {
        self.as_slice().words()
    }
}

#[derive(Debug)]
pub(crate) struct Ran {
    pub(crate) code: i32,
    pub(crate) stdout: String,
    /// Without the lines about slow steps, which depend on how busy the machine is.
    pub(crate) stderr: String,
}

impl Sandkeep {
    pub(crate) fn on(backend: &str) -> Self {
        // A short path, for msb's sockets.
        let scratch = TempDir::with_prefix("").unwrap();
        let launcher = vec![SANDKEEP.into()];
        let mut keep = Self { scratch, env: Vec::new(), launcher, images: Vec::new() };
        keep.set("SANDKEEP_HOME", keep.home()).set("SANDKEEP_BACKEND", backend);
        keep.set("SANDKEEP_PROBE_IMAGE", IMAGE);
        keep
    }

    pub(crate) fn set(&mut self, key: &str, value: impl AsRef<OsStr>) -> &mut Self {
        self.env.push((key.into(), value.as_ref().into()));
        self
    }

    /// From now on, the program dies if it takes this much memory, or a minute of CPU time.
    pub(crate) fn cap(&mut self, bytes: u64) {
        let script = format!("ulimit -d {} && ulimit -t 60 && exec \"$@\"", bytes >> 10);
        self.launcher = ["sh", "-c", &script, "sh", SANDKEEP].map(Into::into).into();
    }

    /// A path in the scratch folder, where commands run.
    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    /// The same, as an argument.
    pub(crate) fn file(&self, name: &str) -> String {
        self.path(name).into_os_string().into_string().unwrap()
    }

    pub(crate) fn home(&self) -> PathBuf {
        self.path("home")
    }

    /// A name that no other test has: containers, networks and images share one engine.
    pub(crate) fn unique(&self, name: &str) -> String {
        let own = self.scratch.path().file_name().unwrap().to_string_lossy().to_lowercase();
        format!("t{own}-{name}")
    }

    /// Any program, with this home's environment.
    pub(crate) fn tool(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        for name in ["EGRESS_PROBE_TARGETS", "EGRESS_PROBE_TIMEOUT_MS", "ALLOWED_HOST_PORTS"] {
            command.env_remove(format!("SANDBOX_{name}"));
        }
        command.env_remove("SANDKEEP_NAMESPACE").envs(self.env.iter().cloned());
        command.current_dir(&self.scratch).stdin(Stdio::null());
        command
    }

    pub(crate) fn command(&self, args: impl Words) -> Command {
        let mut command = self.tool(&self.launcher[0]);
        command.args(&self.launcher[1..]).args(args.words());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub(crate) fn spawn(&self, args: impl Words) -> Child {
        println!("sandkeep {:?}", args.words());
        self.command(args).spawn().unwrap()
    }

    /// Its stdin stays open all the while, as under a test runner.
    pub(crate) fn run(&self, args: impl Words) -> Ran {
        let mut child = self.spawn(args);
        let _open = child.stdin.take();
        Ran::of(child)
    }

    pub(crate) fn feed(&self, args: impl Words, input: impl AsRef<[u8]>) -> Ran {
        let mut child = self.spawn(args);
        child.stdin.take().unwrap().write_all(input.as_ref()).unwrap();
        Ran::of(child)
    }

    /// The stdout of a call that must succeed.
    #[track_caller]
    pub(crate) fn ok(&self, args: impl Words) -> String {
        let ran = self.run(args);
        assert_eq!(ran.code, 0, "{ran:?}");
        ran.stdout.trim_end().to_owned()
    }

    #[track_caller]
    pub(crate) fn json(&self, args: impl Words) -> Value {
        let words = args.words();
        let words: Vec<_> =
            ["--json"].into_iter().chain(words.iter().map(|word| &**word)).collect();
        serde_json::from_str(&self.ok(&words[..])).unwrap()
    }

    #[track_caller]
    pub(crate) fn fails(&self, args: impl Words, code: i32, cause: &str) {
        let ran = self.run(args);
        assert!(ran.code == code && ran.stderr.contains(cause), "not {code}, {cause:?}: {ran:?}");
    }

    /// The stderr of a call that must exit with 1.
    #[track_caller]
    pub(crate) fn refusal(&self, args: impl Words) -> String {
        let ran = self.run(args);
        assert_eq!(ran.code, 1, "{ran:?}");
        ran.stderr
    }

    #[track_caller]
    pub(crate) fn shell(&self, sandbox: &str, script: &str) -> String {
        self.ok(&["exec", sandbox, "--", "sh", "-c", script])
    }

    #[track_caller]
    pub(crate) fn sandboxes(&self) -> Vec<String> {
        self.names("ls")
    }

    #[track_caller]
    pub(crate) fn checkpoints(&self) -> Vec<String> {
        self.names("checkpoint ls")
    }

    #[track_caller]
    fn names(&self, listing: &str) -> Vec<String> {
        let name = |item: &Value| item["name"].as_str().unwrap().to_owned();
        self.json(listing).as_array().unwrap().iter().map(name).collect()
    }

    /// Every command, such as `checkpoint` and `checkpoint ls`, with its `--help`.
    pub(crate) fn help_tree(&self, verb: &str) -> Vec<(String, String)> {
        let help = self.ok(&format!("{verb} --help"));
        let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
        let inner: Vec<_> = listed
            .map_while(|line| line.split_whitespace().next())
            .filter(|name| *name != "help")
            .flat_map(|name| self.help_tree(format!("{verb} {name}").trim_start()))
            .collect();
        [(verb.to_owned(), help)].into_iter().chain(inner).collect()
    }

    pub(crate) fn clear(&self) {
        for name in self.run("ls -q").stdout.lines() {
            self.run(&["rm", name]);
        }
        self.run("prune --older-than 0");
        for image in &self.images {
            let _ = Command::new("docker").args(["rmi", image]).output();
        }
    }
}

impl Drop for Sandkeep {
    fn drop(&mut self) {
        self.clear();
    }
}

impl Ran {
    pub(crate) fn of(child: Child) -> Self {
        let output = child.wait_with_output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr]
            .map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        let stderr = stderr.split_inclusive('\n').filter(|line| !line.starts_with("still "));
        Self { code: output.status.code().unwrap_or(-1), stdout, stderr: stderr.collect() }
    }

    #[track_caller]
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("no JSON: {self:?}"))
    }
}

/// The stdout of a program that must succeed.
#[track_caller]
pub(crate) fn stdout_of(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|cause| panic!("{command:?}: {cause}"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim_end().to_owned()
}

/// Runs a program of the host's.
#[track_caller]
pub(crate) fn host(words: impl Words) -> String {
    stdout_of(Command::new("env").args(words.words()))
}

#[track_caller]
pub(crate) fn docker(args: impl Words) -> String {
    stdout_of(Command::new("docker").args(args.words()))
}

/// From release 28 on, an engine can use CRIU only for a container on the host's network.
pub(crate) fn is_before_28() -> bool {
    docker("version --format {{.Server.Version}}")
        .split('.')
        .next()
        .unwrap()
        .parse::<u32>()
        .unwrap()
        < 28
}

pub(crate) fn children(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten();
    entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

/// Polls for a state. The deadline only turns a hang into a failure, so it is generous.
#[track_caller]
pub(crate) fn wait_for(what: &str, mut is_so: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(90);
    while !is_so() {
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        thread::sleep(Duration::from_millis(25));
    }
}
