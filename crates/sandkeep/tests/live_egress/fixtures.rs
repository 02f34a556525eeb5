//! The command under test, its reports, and the servers that it dials.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, ChildStdout, Command, Output, Stdio};
use std::time::Duration;

use serde_json::Value;
use tempfile::TempDir;
use testkit::Outside;

pub(crate) const IMAGE: &str = "busybox:lab";

/// A workload that serves "inside" on port 8000.
pub(crate) const WEB: &str = "echo inside >/tmp/index.html; exec httpd -f -p 8000 -h /tmp";

/// Runs `sandkeep` with a home of its own, and removes that home's sandboxes when dropped.
pub(crate) struct Keep {
    pub(crate) home: TempDir,
    backend: &'static str,
    /// The words that start `sandkeep`.
    pub(crate) program: Vec<String>,
}

impl Keep {
    pub(crate) fn on(backend: &'static str) -> Self {
        let program = vec![env!("CARGO_BIN_EXE_sandkeep").to_owned()];
        Self { home: TempDir::new().unwrap(), backend, program }
    }

    /// A word that no other test uses.
    pub(crate) fn unique(&self) -> String {
        let folder = self.home.path().file_name().unwrap().to_string_lossy();
        format!("eg{}", folder.trim_start_matches(".tmp").to_lowercase())
    }

    /// `words` are parted at spaces.
    pub(crate) fn command(&self, words: &str) -> Command {
        let mut command = Command::new(&self.program[0]);
        command.args(&self.program[1..]).args(words.split_whitespace());
        for name in ["EGRESS_PROBE_TARGETS", "EGRESS_PROBE_TIMEOUT_MS", "ALLOWED_HOST_PORTS"] {
            command.env_remove(format!("SANDBOX_{name}"));
        }
        command.env("SANDKEEP_HOME", self.home.path().join("home"));
        command.env("SANDKEEP_BACKEND", self.backend).env("SANDKEEP_PROBE_IMAGE", IMAGE);
        command.stdin(Stdio::null());
        command
    }

    #[track_caller]
    pub(crate) fn ok(&self, words: &str) -> String {
        succeed(&mut self.command(words))
    }

    /// Returns what the failure printed.
    #[track_caller]
    pub(crate) fn fails(&self, words: &str) -> String {
        let output = self.command(words).output().unwrap();
        assert!(!output.status.success(), "{words}: {output:?}");
        String::from_utf8(output.stderr).unwrap()
    }

    #[track_caller]
    pub(crate) fn check(&self, words: &str) -> Report {
        Report::of(self.command(&format!("egress check --json {words}")).output().unwrap())
    }

    pub(crate) fn sandboxes(&self) -> Vec<String> {
        let listed = self.command("ls --json").output().unwrap().stdout;
        let listed: Vec<Value> = serde_json::from_slice(&listed).unwrap_or_default();
        listed.iter().map(|sandbox| sandbox["name"].as_str().unwrap().to_owned()).collect()
    }

    /// Fetches the page of a sandbox that runs [`WEB`] and publishes one port.
    #[track_caller]
    pub(crate) fn assert_serves(&self, name: &str) {
        let info: Value =
            serde_json::from_str(&self.ok(&format!("inspect {name} --json"))).unwrap();
        let port = u16::try_from(info["ports"][0]["host"].as_u64().unwrap()).unwrap();
        let mut stream = TcpStream::connect(("127.0.0.1", port)).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(30))).unwrap();
        stream.write_all(b"GET / HTTP/1.0\r\n\r\n").unwrap();
        let mut page = String::new();
        stream.read_to_string(&mut page).unwrap();
        assert!(page.ends_with("inside\n"), "{page:?}");
    }
}

impl Drop for Keep {
    fn drop(&mut self) {
        for name in self.sandboxes() {
            let _ = self.command(&format!("rm {name}")).output();
        }
    }
}

#[track_caller]
pub(crate) fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {output:?}");
    String::from_utf8(output.stdout).unwrap()
}

/// Runs a program of the host's. `words` are parted at spaces.
#[track_caller]
pub(crate) fn host(words: &str) -> String {
    succeed(Command::new("env").args(words.split_whitespace()))
}

pub(crate) struct Report(pub(crate) Value);

impl Report {
    /// Checks that the exit code and the remedy agree with the verdict.
    #[track_caller]
    pub(crate) fn of(output: Output) -> Self {
        let report: Value =
            serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
        let code = match report["verdict"].as_str().unwrap() {
            "filtered" => 0,
            "open" => 3,
            _ => 4,
        };
        assert_eq!(output.status.code(), Some(code), "{report:#}");
        assert_eq!(report["remediation"].as_array().unwrap().is_empty(), code == 0, "{report:#}");
        Self(report)
    }

    /// Compares with the verdict, then each leg as `KIND=OUTCOME` or `KIND=REASON`.
    #[track_caller]
    pub(crate) fn is(self, verdict: &str, legs: &str) -> Self {
        let seen = self.0["legs"].as_array().unwrap();
        let fits = |(leg, expected): (&Value, &str)| {
            let (kind, result) = expected.split_once('=').unwrap();
            leg["kind"] == kind && (leg["outcome"] == result || leg["reason"] == result)
        };
        let expected = || legs.split_whitespace();
        let all_fit = seen.len() == expected().count() && seen.iter().zip(expected()).all(fits);
        assert!(self.0["verdict"] == verdict && all_fit, "not {verdict}: {legs}\n{:#}", self.0);
        self
    }

    #[track_caller]
    pub(crate) fn has(self, key: &str, text: &str) -> Self {
        assert!(self.0[key].to_string().contains(text), "no {text:?} in {key}\n{:#}", self.0);
        self
    }
}

/// `outside.py`, on the outside host. A lab can run only one at a time.
pub(crate) struct Resolver(Child, BufReader<ChildStdout>);

impl Resolver {
    pub(crate) fn start(web_ports: &[&str]) -> Self {
        let mut python = Outside::command("python3");
        python.args(["-c", include_str!("outside.py")]).args(web_ports).stdout(Stdio::piped());
        let mut child = python.spawn().unwrap();
        let mut log = BufReader::new(child.stdout.take().unwrap());
        let mut line = String::new();
        log.read_line(&mut line).unwrap();
        let resolver = Self(child, log);
        assert_eq!(line, "ready\n");
        resolver
    }

    /// Stops it, and returns the names that it was asked for.
    pub(crate) fn queries(mut self) -> String {
        self.0.kill().unwrap();
        std::io::read_to_string(&mut self.1).unwrap()
    }
}

impl Drop for Resolver {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
